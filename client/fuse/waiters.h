#pragma once

// Lets a process out of a call that is waiting for a dead server, or for a lost client's file.
//
// The kernel reports the first signal of any kind, and then holds the process until we answer, even
// against SIGKILL. EINTR for a SIGCHLD or a timer would fail jobs that a local disk does not. So a
// process is released only if it is dying, or has been told to stop while the server is away. The
// request itself goes on, and may still take effect, so a write, which must not happen twice, is
// released only for the dying.

#include <list>

#include "client/data/uplink.h"
#include "client/fuse/request_pump.h"

namespace sanfs::client {

class Waiters {
  struct Waiter {
    uint64_t unique = 0;
    uint32_t thread = 0;
    std::array<fuse_ino_t, 2> inodes{};
    bool writes = false;
    const Fiber* fiber = &this_fiber();
    bool is_released = false;
  };

 public:
  // Lasts while a request is served. It may use the inode that it is about, and one `other`.
  class Entry {
   public:
    Entry(Waiters& owner, const fuse_in_header& request, fuse_ino_t other);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    Waiters& owner_;
    std::list<Waiter>::iterator waiter_;
  };

  Waiters(Loop& loop, const Uplink& server, fuse_session* kernel)
      : loop_(loop), server_(server), kernel_(kernel), watchers_(loop) {}

  void on_interrupt(uint64_t unique);
  // EINTR if the request that this fiber serves has been released.
  [[nodiscard]] Status require_caller() const;

  // The kernel takes a released request for done, so it may drop what that is still using.
  [[nodiscard]] bool is_using(fuse_ino_t inode) const;
  void outlast(fuse_ino_t inode);

 private:
  [[nodiscard]] bool wants_to_leave(const Waiter& waiter) const;

  Loop& loop_;
  const Uplink& server_;
  fuse_session* kernel_;
  std::list<Waiter> waiters_;
  size_t released_ = 0;
  Condition ended_;
  TaskGroup watchers_;
};

}  // namespace sanfs::client
