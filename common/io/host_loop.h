#pragma once

#include <sys/socket.h>

#include "common/base/bytes.h"
#include "common/base/result.h"
#include "common/io/loop.h"

namespace sanfs {

// The loop of a real program, on which devices and sockets alike wait. It runs on io_uring, or on
// epoll and I/O threads where the kernel refuses that.
class HostLoop : public Loop {
 public:
  static constexpr Duration kDefaultPollTime = 50us;

  static Result<std::unique_ptr<HostLoop>> create();

  // Each suspends the fiber, even if it could be done at once, and returns what the system call
  // would, with errors as negative codes.
  virtual int read(int file, MutableBytes into, uint64_t offset) = 0;
  virtual int write(int file, Bytes from, uint64_t offset) = 0;
  virtual int sync_data(int file) = 0;
  virtual int allocate(int file, int mode, uint64_t offset, uint64_t length) = 0;
  virtual int receive(int socket, MutableBytes into) = 0;
  virtual int send(int socket, Bytes from) = 0;
  virtual int accept(int socket) = 0;
  virtual int connect(int socket, const sockaddr* address, socklen_t length) = 0;

  // False if the descriptor has hung up or failed, or the wait was cancelled.
  bool wait_readable(int descriptor);

  // Ends every wait for `descriptor`.
  virtual void cancel(int descriptor) = 0;

  // Waking a thread costs more than most requests do, so the loop polls for a moment after each
  // event. A fiber may poll for events of its own meanwhile: `poll` yields, and is false once it is
  // time to sleep.
  void note_event() { last_event_ = now(); }
  bool poll();
  void set_poll_time(Duration time) { poll_time_ = time; }

  [[nodiscard]] Instant now() const final;
  [[nodiscard]] Timestamp wall_time() const final;

 private:
  // Returns the events of poll(2) that came about, or a negative code.
  virtual int wait_for(int descriptor, unsigned events) = 0;

  [[nodiscard]] virtual bool has_unsent_requests() const = 0;

  // Each wakes the fibers whose requests are done, and says whether there were any. The second
  // waits for one, up to `patience` or for ever.
  virtual bool collect() = 0;
  virtual bool sleep_and_collect(const timespec* patience) = 0;

  void gather(std::optional<Duration> patience) final;
  [[nodiscard]] bool is_polling() const;
  void offer_core();

  Instant last_event_;
  Instant paused_until_;
  Duration pause_{};
  Duration poll_time_ = kDefaultPollTime;
};

}  // namespace sanfs
