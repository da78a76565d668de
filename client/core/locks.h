#pragma once

#include <set>

#include "client/core/inode.h"
#include "common/protocol/held_locks.h"

namespace sanfs::client {

// The locks of fcntl and flock. The server keeps them; this has a copy, for a server that has
// restarted, and so that closing a file without them costs nothing.
class Locks {
 public:
  Locks(Loop& loop, Uplink& server) : loop_(loop), server_(server), releases_(loop) {}

  // For a `set` that waits.
  uint64_t new_ticket() { return ++last_ticket_; }
  void cancel(uint64_t ticket);

  // Without a ticket, EAGAIN if it would have to wait. `handle` names the open file that is used.
  Status set(const wire::Lock& lock, uint64_t handle, uint64_t ticket = 0);

  // A lock that is in the way, or one of kind NONE.
  Result<wire::Lock> test(const wire::Lock& lock);

  // A process's locks end when it closes any descriptor of the file. An open file's end with it.
  void release_owner(InodeNumber inode, uint64_t owner);
  void release_handle(InodeNumber inode, uint64_t handle);

  // For a new connection, before its calls are sent again and after.
  void reclaim(wire::Reclaim& notice);
  void cancel_again();
  // After an eviction. Returns the files that had any.
  std::set<InodeNumber> forget_all();

 private:
  struct Owner {
    InodeNumber inode{};
    uint64_t id = 0;
    bool is_flock = false;

    auto operator<=>(const Owner&) const = default;
  };

  struct Held {
    uint64_t handle = 0;  // Through which it last locked.
    HeldLocks locks;
  };

  static wire::Lock lock_of(const Owner& owner, ByteRange range);
  void release(const std::vector<Owner>& owners);

  Loop& loop_;
  Uplink& server_;
  std::map<Owner, Held> owners_;
  std::set<uint64_t> cancelled_;
  uint64_t last_ticket_ = 0;
  Condition released_;
  TaskGroup releases_;
};

}  // namespace sanfs::client
