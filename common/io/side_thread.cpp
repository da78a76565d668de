#include "common/io/side_thread.h"

#include <sys/eventfd.h>

#include "common/base/threads.h"

namespace sanfs {

SideThread::SideThread(HostLoop& loop)
    : loop_(loop),
      job_set_(::eventfd(0, EFD_CLOEXEC)),
      job_done_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      thread_(with_signals_blocked([this] { return std::jthread([this] { serve(); }); })) {
  INVARIANT(job_set_ && job_done_);
}

SideThread::~SideThread() {
  job_ = nullptr;
  ::eventfd_write(job_set_.get(), 1);
}

int SideThread::run(absl::FunctionRef<int()> job) {
  const std::scoped_lock lock(turn_);
  job_ = &job;
  ::eventfd_write(job_set_.get(), 1);
  for (eventfd_t count = 0; ::eventfd_read(job_done_.get(), &count) != 0;) {
    loop_.wait_readable(job_done_.get());
  }
  return result_;
}

void SideThread::serve() {
  for (eventfd_t count = 0; ::eventfd_read(job_set_.get(), &count) == 0 && job_ != nullptr;) {
    result_ = (*job_)();
    ::eventfd_write(job_done_.get(), 1);
  }
}

int run_aside(HostLoop& loop, absl::FunctionRef<int()> job) {
  const Descriptor done(::eventfd(0, EFD_CLOEXEC));
  if (!done) return job();
  int result = 0;
  const auto work = [&] {
    result = job();
    ::eventfd_write(done.get(), 1);
  };
  std::jthread thread = with_signals_blocked([&] { return std::jthread(work); });
  loop.wait_readable(done.get());
  thread.join();
  return result;
}

std::list<Instant>::iterator SideThreads::take_turn() {
  constexpr Duration kStuckAfter = 20ms;
  const std::scoped_lock lock(queue_);
  while (starts_.size() >= limit_) {
    const size_t running = starts_.size();
    const Instant stuck_at = *std::next(starts_.begin(), limit_ - 1) + kStuckAfter;
    if (!ended_.wait_for(loop_, stuck_at - loop_.now(), [&] { return starts_.size() < running; }))
      break;
  }
  return starts_.insert(starts_.begin(), loop_.now());
}

int SideThreads::run(absl::FunctionRef<int()> job) {
  const auto start = take_turn();
  if (idle_.empty()) idle_.push_back(std::make_unique<SideThread>(loop_));
  std::unique_ptr<SideThread> thread = std::move(idle_.back());
  idle_.pop_back();
  const int result = thread->run(job);
  if (idle_.size() < limit_) idle_.push_back(std::move(thread));
  starts_.erase(start);
  ended_.notify_all();
  return result;
}

}  // namespace sanfs
