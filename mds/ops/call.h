#pragma once

#include "mds/leases/masters.h"
#include "mds/leases/reaper.h"
#include "mds/leases/recent_changes.h"
#include "mds/membership/evictor.h"
#include "mds/ops/figures.h"
#include "mds/space/allowances.h"

namespace sanfs::mds {

// The parts of a running server.
struct Services {
  World& world;
  Filesystem& filesystem;
  LeaseTable& leases;
  LockTable& locks;
  Masters& masters;
  Reaper& reaper;
  Clients& clients;
  Fencer& fencer;
  Evictor& evictor;
  RecentChanges recent_changes{filesystem.store().journal()};
  Allowances allowances;
  Figures figures;
};

// What the requests of one connection share.
struct Peer {
  // How far a client has come: in its log, and in the steps that the server has taken for it.
  struct Position {
    uint64_t applied = 0;
    uint64_t step = 0;
    auto operator<=>(const Position&) const = default;
  };

  [[nodiscard]] bool is_client() const { return client != kOwnerClaim; }
  // Tells the client that it need not keep what led up to `reached`.
  void confirm(Position reached);

  Outbox outbox;
  ClientId client = kOwnerClaim;  // Until its Hello. No client has this id.
  bool greeted = false;
  bool is_replaying = false;
  std::optional<AgNumber> new_ag;
  uint64_t credits = 0;
  Position position;
  Position confirmed;
  Status log_health;  // After a failure, what follows would have a gap before it.
  std::map<uint16_t, wire::Receipt> earlier_receipts;  // From before this connection, by slot.
};

// One request, or one batch of a log.
struct Call {
  [[nodiscard]] Store& store() const { return services.filesystem.store(); }
  [[nodiscard]] AgTable& ags() const { return services.filesystem.ags(); }
  // Makes all that has been committed durable, and tells the client.
  Status sync();
  // Null unless this request has been carried out before.
  [[nodiscard]] const wire::Receipt* earlier_receipt(MessageKind kind) const;

  Services& services;
  Peer& peer;
  uint64_t id = 0;
  ClientId client = peer.client;
  // After EDQUOT: which quota was short, and whether it would be with no allowance out.
  Account exceeded;
  bool is_used_up = false;
};

// Each is in the file named after its request, or after its few close kin.
#define SANFS_DECLARE(Name, number) \
  Result<wire::Name::Reply> serve(Call& call, const wire::Name& request);
SANFS_REQUESTS(SANFS_DECLARE)
#undef SANFS_DECLARE

Status apply_log(Call& call, const wire::Log& log);

wire::AgsChanged describe_ags(const AgTable& ags);
Result<wire::QuotasChanged> describe_quotas(Store& store);
Result<wire::GetUsage::Reply> describe_usage(Services& services, const wire::GetUsage& request);
Result<wire::GetStatus::Reply> describe_status(Services& services);
void join_pool(const Call& call, const wire::PoolMember& member);
void leave_pool(Services& services, ClientId client);

// For a client that has come back, in this order. The leases are suspended meanwhile.
void reclaim(Call& call, const wire::Reclaim& notice);
Status take_again(Call& call, const wire::Step& step);
Status end_replay(Call& call);

}  // namespace sanfs::mds
