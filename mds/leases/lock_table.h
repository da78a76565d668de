// The locks of fcntl and flock, which do not see each other. They are advisory, live in memory
// only, and end with their client's lease.
#pragma once

#include <map>
#include <unordered_map>

#include "common/io/sync.h"
#include "common/protocol/convert.h"
#include "common/protocol/held_locks.h"

namespace sanfs::mds {

class LockTable {
 public:
  struct Obstacle {
    ClientId client{};
    wire::Lock lock;
  };

  [[nodiscard]] std::vector<Obstacle> obstacles(ClientId client, const wire::Lock& lock) const;

  // Replaces what its owner has in that range. EAGAIN if another's lock is in the way.
  Status set(ClientId client, const wire::Lock& lock);

  // Waits instead. EDEADLK if that would never end, and EINTR after `cancel`.
  Status wait_and_set(ClientId client, const wire::Lock& lock, uint64_t ticket);
  void cancel(ClientId client, uint64_t ticket);

  void cancel_all_of(ClientId client);
  void drop_all_of(ClientId client);
  // After a restart. Two may seem to have one lock, until the first sends its unlock again.
  void reclaim(ClientId client, const wire::Lock& lock) { put(client, lock); }

 private:
  struct Owner {
    ClientId client{};
    uint64_t id = 0;
    bool is_flock = false;

    auto operator<=>(const Owner&) const = default;
  };

  struct Waiter {
    ClientId client{};
    const wire::Lock& lock;
    uint64_t ticket = 0;
    std::optional<Status> outcome;
    Condition ended;
  };

  struct File {
    std::map<Owner, HeldLocks> owners;
    std::list<Waiter*> waiters;
  };

  static Owner owner_of(ClientId client, const wire::Lock& lock) {
    return {client, lock.owner(), lock.is_flock()};
  }

  void put(ClientId client, const wire::Lock& lock);
  void serve_waiters(uint64_t inode);
  void end_wait(Waiter& waiter, Status outcome);
  [[nodiscard]] bool would_deadlock(ClientId client, const wire::Lock& lock) const;

  std::unordered_map<uint64_t, File> files_;
  std::multimap<Owner, Waiter*> waiters_;
};

}  // namespace sanfs::mds
