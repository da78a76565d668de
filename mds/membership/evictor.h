#pragma once

// Takes back what lost clients hold, in two steps.
//
// When a client's lease has run out it is *evicted*: it no longer trusts its caches, so its leases
// and locks go to others. But a write may be on its way, or the client may be frozen in the middle
// of one. So its granted space, and the files that it could overwrite, stay as they are until it is
// *gone*: fenced, provably dead, or back to say that it has stopped.

#include "mds/leases/lock_table.h"
#include "mds/membership/fencer.h"

namespace sanfs::mds {

class Evictor {
 public:
  Evictor(Loop& loop, Filesystem& filesystem, Clients& clients, LeaseTable& leases,
          LockTable& locks, Fencer& fencer);

  // It is evicted when its lease has run out.
  void ban(ClientId id);
  // On its own word, that of a client on its host, or the admin's.
  void mark_gone(ClientId id);
  // Does all that is due, except to wait for a fence. Runs by itself after the first call.
  void sweep();
  // After the end of a connection, whose process may be about to be seen to end.
  void sweep_soon();
  void stop();

 private:
  using Client = Clients::Client;

  void forgive_own_stall();
  Status advance(Client& client);
  Status evict(Client& client);
  Result<bool> can_write_anything(ClientId id);
  void start_fencing(const Client& client, bool only_dismisses);
  Status remove(ClientId id);

  Loop& loop_;
  Filesystem& filesystem_;
  Clients& clients_;
  LeaseTable& leases_;
  LockTable& locks_;
  Fencer& fencer_;
  Instant swept_at_;
  Duration delay_{};
  std::map<ClientId, Instant> next_fence_;
  Mutex sweeping_;
  Chore sweeper_;
  TaskGroup fencing_;
};

}  // namespace sanfs::mds
