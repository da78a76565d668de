#include "common/io/sync.h"

namespace sanfs {

void Condition::notify_all() {
  for (Fiber* waiter : waiters_) wake(*waiter);
  waiters_.clear();
}

void Mutex::lock() {
  if (vacancies_ > 0) {
    --vacancies_;
    return;
  }
  waiters_.push_back(&this_fiber());
  suspend();
}

void Mutex::unlock() {
  if (waiters_.empty()) {
    ++vacancies_;
    return;
  }
  wake(*waiters_.front());
  waiters_.pop_front();
}

Chore::Chore(Loop& loop, Task work) : loop_(loop), work_(std::move(work)), worker_(loop) {}

void Chore::schedule(Duration delay) {
  const Instant due = loop_.now() + delay;
  if (stopped_ || due >= due_) return;
  due_ = due;
  changed_.notify_all();
  if (worker_.running() == 0) worker_.spawn([this] { serve(); });
}

void Chore::stop() {
  stopped_ = true;
  changed_.notify_all();
  worker_.join();
}

void Chore::serve() {
  while (!stopped_ && due_ != Instant::max()) {
    const Instant due = due_;
    if (changed_.wait_for(loop_, due - loop_.now(), [&] { return stopped_ || due_ < due; })) {
      continue;
    }
    due_ = Instant::max();
    work_();
  }
}

}  // namespace sanfs
