#include "common/io/loop.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "common/base/result.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace sanfs {
namespace {

namespace context = boost::context;

constexpr size_t kStackBytes = 256 * kKiB;

thread_local Fiber* running = nullptr;  // NOLINT(*-avoid-non-const-global-variables)

struct Stack {
  const void* bottom = nullptr;
  size_t size = 0;
};

// AddressSanitizer must be told of each change of stack.
#ifdef __SANITIZE_ADDRESS__
void leave_for(void** memo, Stack to) { __sanitizer_start_switch_fiber(memo, to.bottom, to.size); }
void arrive(void* memo, Stack& from) {
  __sanitizer_finish_switch_fiber(memo, &from.bottom, &from.size);
}
void wipe(Stack stack) { __asan_unpoison_memory_region(stack.bottom, stack.size); }
#else
void leave_for(void** /*memo*/, Stack /*to*/) {}
void arrive(void* /*memo*/, Stack& /*from*/) {}
void wipe(Stack /*stack*/) {}
#endif

}  // namespace

// A stack that runs one task after another.
class Fiber {
 public:
  explicit Fiber(Loop& owner) : loop(owner) {
    context::protected_fixedsize_stack allocator(kStackBytes);
    const context::stack_context memory = allocator.allocate();
    stack_ = {static_cast<char*>(memory.sp) - memory.size, memory.size};
    other_side_ = context::fiber(
        std::allocator_arg, context::preallocated(memory.sp, memory.size, memory), allocator,
        [this](context::fiber&& scheduler) { return serve(std::move(scheduler)); });
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Resumed without a task, `serve` returns and the stack is freed.
  ~Fiber() {
    resume();
    wipe(stack_);
  }

  void resume() {
    running = this;
    switch_to(stack_, stack_);
    running = nullptr;
  }

  void give_way() { switch_to(scheduler_stack_, scheduler_stack_); }

  Loop& loop;
  Task task;
  bool queued = false;

 private:
  void switch_to(Stack to, Stack& returns_from) {
    void* memo = nullptr;
    leave_for(&memo, to);
    other_side_ = std::move(other_side_).resume();
    arrive(memo, returns_from);
  }

  context::fiber serve(context::fiber&& scheduler) {
    arrive(nullptr, scheduler_stack_);
    other_side_ = std::move(scheduler);
    while (task) {
      task();
      task = nullptr;
      give_way();
    }
    leave_for(nullptr, scheduler_stack_);
    return std::move(other_side_);
  }

  context::fiber other_side_;  // The scheduler while this runs, and this while it does not.
  Stack stack_;
  Stack scheduler_stack_;
};

Fiber& this_fiber() {
  INVARIANT(running != nullptr);
  return *running;
}

void suspend() { this_fiber().give_way(); }

void wake(Fiber& fiber) {
  if (!std::exchange(fiber.queued, true)) fiber.loop.ready_.push_back(&fiber);
}

Loop::Loop() = default;
Loop::~Loop() = default;

void Loop::run(Task main) {
  spawn(std::move(main));
  for (run_ready_fibers(); live_count_ > 0; run_ready_fibers()) {
    std::optional<Duration> patience;
    if (!ready_.empty()) {
      patience = 0ns;
    } else if (!timers_.empty()) {
      patience = std::max(timers_.begin()->first - now(), 0ns);
    }
    gather(patience);
    wake_expired_timers();
  }
}

void Loop::run_ready_fibers() {
  // Only those ready now: one that keeps yielding must not keep I/O from being seen.
  for (size_t count = ready_.size(); count > 0; --count) {
    Fiber* fiber = ready_.front();
    ready_.pop_front();
    fiber->queued = false;
    fiber->resume();
    if (fiber->task) continue;
    --live_count_;
    idle_.emplace_back(fiber);
    if (idle_.size() > kMostIdleFibers) idle_.pop_back();
  }
}

void Loop::wake_expired_timers() {
  if (timers_.empty()) return;
  const auto end = timers_.upper_bound(now());
  for (auto timer = timers_.begin(); timer != end; ++timer) wake(*timer->second);
}

void Loop::spawn(Task task) {
  if (idle_.empty()) idle_.push_back(std::make_unique<Fiber>(*this));
  Fiber* fiber = idle_.back().release();  // Until its task ends, a fiber owns itself.
  idle_.pop_back();
  fiber->task = std::move(task);
  ++live_count_;
  wake(*fiber);
}

void Loop::yield() {
  ready_.push_back(&this_fiber());
  suspend();
}

void Loop::sleep(Duration duration) { suspend_until(now() + duration); }

void Loop::suspend_until(Instant deadline) {
  const auto timer = timers_.emplace(deadline, &this_fiber());
  suspend();
  timers_.erase(timer);
}

}  // namespace sanfs
