#pragma once

#include <absl/functional/function_ref.h>

#include "common/base/result.h"
#include "common/io/loop.h"

struct io_uring;
struct io_uring_sqe;

namespace sanfs {

// The loop of a real program: devices and sockets alike wait on one io_uring.
class UringLoop final : public Loop {
 public:
  static constexpr Duration kDefaultPollTime = 50us;

  static Result<std::unique_ptr<UringLoop>> create();
  ~UringLoop() override;

  // Suspends the fiber until the request that `prepare` fills in is done. Returns what the system
  // call would, with errors as negative codes. What a round of fibers asks is submitted together.
  int perform(absl::FunctionRef<void(io_uring_sqe*)> prepare);

  // False if the descriptor has hung up or failed, or the wait was cancelled.
  bool wait_readable(int descriptor);

  // Ends every pending request on `descriptor`.
  void cancel(int descriptor);

  // Waking a thread costs more than most requests do, so the loop polls for a moment after each
  // event. A fiber may poll for events of its own meanwhile: `poll` yields, and is false once it is
  // time to sleep.
  void note_event() { last_event_ = now(); }
  bool poll();
  void set_poll_time(Duration time) { poll_time_ = time; }

  [[nodiscard]] Instant now() const override;
  [[nodiscard]] Timestamp wall_time() const override;

 private:
  explicit UringLoop(std::unique_ptr<io_uring> ring);
  void gather(std::optional<Duration> patience) override;
  [[nodiscard]] bool is_polling() const;
  bool reap();

  std::unique_ptr<io_uring> ring_;
  Instant last_event_;
  Duration poll_time_ = kDefaultPollTime;
};

}  // namespace sanfs
