#pragma once

#include "mds/leases/lock_table.h"
#include "mds/membership/clients.h"

namespace sanfs::mds {

// The parts of a running server.
struct Services {
  World& world;
  Filesystem& filesystem;
  LeaseTable& leases;
  LockTable& locks;
  Reaper& reaper;
  Clients& clients;
  uint64_t requests = 0;
};

// What a request knows of the connection on which it came.
struct Call {
  Services& services;
  Channel& channel;
  ClientId client = kOwnerClaim;  // Until its Hello. No client has this id.
  bool greeted = false;
  std::optional<AgNumber> new_ag;
  uint64_t credits = 0;
  uint64_t applied = 0;  // The last change of its log.
  Status log_health;     // After a failure, what follows would have a gap before it.

  [[nodiscard]] bool is_client() const { return client != kOwnerClaim; }
  [[nodiscard]] Store& store() const { return services.filesystem.store(); }
  [[nodiscard]] AgTable& ags() const { return services.filesystem.ags(); }
};

// Each is in the file named after its request, or after its few close kin.
#define SANFS_DECLARE(Name, number) \
  Result<wire::Name::Reply> serve(Call& call, const wire::Name& request);
SANFS_REQUESTS(SANFS_DECLARE)
#undef SANFS_DECLARE

Status apply_log(Call& call, const wire::Log& log);

}  // namespace sanfs::mds
