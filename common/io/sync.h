// How the fibers of one loop wait for each other.
#pragma once

#include <list>
#include <mutex>

#include "common/base/result.h"
#include "common/io/loop.h"

namespace sanfs {

class Condition {
 public:
  void notify_all();

  template <class Predicate>
  void wait(Predicate done) {
    while (!done()) {
      waiters_.push_back(&this_fiber());
      suspend();
    }
  }

  // False if `patience` ran out first.
  template <class Predicate>
  bool wait_for(Loop& loop, Duration patience, Predicate done) {
    const Instant deadline = loop.now() + patience;
    while (!done()) {
      if (loop.now() >= deadline) return false;
      waiters_.push_back(&this_fiber());
      loop.suspend_until(deadline);
      std::erase(waiters_, &this_fiber());
    }
    return true;
  }

 private:
  std::vector<Fiber*> waiters_;
};

// Admits a number of holders at once, in the order in which they asked. Use with std::scoped_lock.
class Mutex {
 public:
  explicit Mutex(size_t holders = 1) : vacancies_(holders) {}

  void lock();
  void unlock();

 private:
  size_t vacancies_;
  std::list<Fiber*> waiters_;
};

// Fibers that must end before their owner does. The destructor waits for them.
class TaskGroup {
 public:
  explicit TaskGroup(Loop& loop) : loop_(loop) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() { join(); }

  template <class Body>
  void spawn(Body body) {
    ++running_;
    loop_.spawn([this, body = std::optional(std::move(body))]() mutable {
      (*body)();  // NOLINT(bugprone-unchecked-optional-access)
      body.reset();
      --running_;
      ended_.notify_all();
    });
  }

  [[nodiscard]] size_t running() const { return running_; }

  // Waits until at most `remaining` are left.
  void join(size_t remaining = 0) {
    ended_.wait([&] { return running_ <= remaining; });
  }

 private:
  Loop& loop_;
  size_t running_ = 0;
  Condition ended_;
};

// Calls `step` on every item, several at once, and returns the first error when all have ended.
template <class Items, class Step>
Status for_each_at_once(Loop& loop, Items&& items, Step step) {
  constexpr size_t kMostAtOnce = 256;
  if (std::size(items) == 1) return step(*std::begin(items));
  Status outcome;
  TaskGroup group(loop);
  for (auto& item : items) {
    group.join(kMostAtOnce - 1);
    group.spawn([&outcome, &step, &item] {
      Status status = step(item);
      if (outcome && !status) outcome = std::move(status);
    });
  }
  group.join();
  return outcome;
}

// Work that is put off so that more of it can be done at once. Costs nothing while there is none.
class Chore {
 public:
  Chore(Loop& loop, Task work);
  Chore(const Chore&) = delete;
  Chore& operator=(const Chore&) = delete;
  ~Chore() { stop(); }

  // The work will start within `delay`, or once a run that is under way has ended.
  void schedule(Duration delay = 0ns);

  // Waits for a run that is under way, and starts no other.
  void stop();

 private:
  void serve();

  Loop& loop_;
  Task work_;
  Instant due_ = Instant::max();
  bool stopped_ = false;
  Condition changed_;
  TaskGroup worker_;
};

}  // namespace sanfs
