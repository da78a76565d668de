// The one way to wait. A thread runs one Loop, and the loop runs fibers: each reads top to bottom
// and gives way only when it waits. Between two waits nothing else runs, so state that belongs to
// a loop needs no lock. Ready fibers run in the order in which they became ready.
#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/base/units.h"

namespace sanfs {

using Task = std::move_only_function<void()>;

class Fiber;

// The running fiber, and the two primitives under every way of waiting.
Fiber& this_fiber();
void suspend();
void wake(Fiber& fiber);

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop();

  // Returns when `main` and every fiber that was spawned have ended.
  void run(Task main);

  template <class Body>
  auto run_for_result(Body body) {
    std::optional<decltype(body())> result;
    run([&] { result.emplace(body()); });
    return std::move(result).value();  // NOLINT(bugprone-unchecked-optional-access)
  }

  void spawn(Task task);

  // Lets other fibers run and completed I/O be seen, without sleeping.
  void yield();
  void sleep(Duration duration);
  void suspend_until(Instant deadline);

  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual Timestamp wall_time() const = 0;

 protected:
  [[nodiscard]] bool has_ready_fibers() const { return !ready_.empty(); }

  // Wakes the fibers whose I/O is done. With none, waits up to `patience`, or for ever.
  virtual void gather(std::optional<Duration> patience) = 0;

 private:
  friend void wake(Fiber& fiber);
  static constexpr size_t kMostIdleFibers = 1024;

  void run_ready_fibers();
  void wake_expired_timers();

  std::deque<Fiber*> ready_;
  std::multimap<Instant, Fiber*> timers_;
  std::vector<std::unique_ptr<Fiber>> idle_;  // Kept for their stacks.
  size_t live_count_ = 0;
};

}  // namespace sanfs
