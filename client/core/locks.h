#pragma once

#include "client/core/inode.h"

namespace sanfs::client {

// The locks of fcntl and flock. The server keeps them; this remembers who may have any, so that
// closing a file without them costs nothing.
class Locks {
 public:
  Locks(Loop& loop, Caller& server) : loop_(loop), server_(server) {}

  // For a `set` that waits.
  uint64_t new_ticket() { return ++last_ticket_; }
  void cancel(uint64_t ticket);

  // Without a ticket, EAGAIN if it would have to wait. `handle` names the open file that is used.
  Status set(const wire::Lock& lock, uint64_t handle, uint64_t ticket = 0);

  // A lock that is in the way, or one of kind NONE.
  Result<wire::Lock> test(const wire::Lock& lock);

  // A process's locks end when it closes any descriptor of the file. An open file's end with it.
  Status release_owner(InodeNumber inode, uint64_t owner);
  Status release_handle(InodeNumber inode, uint64_t handle);

 private:
  struct Owner {
    InodeNumber inode{};
    uint64_t id = 0;
    bool is_flock = false;

    auto operator<=>(const Owner&) const = default;
  };

  Status release(const Owner& owner);

  Loop& loop_;
  Caller& server_;
  std::map<Owner, uint64_t> handles_;  // Through which each last locked.
  uint64_t last_ticket_ = 0;
};

}  // namespace sanfs::client
