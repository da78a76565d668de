#include "mds/membership/evictor.h"

#include "common/base/log.h"
#include "mds/space/allocator.h"
#include "mds/space/grants.h"

namespace sanfs::mds {
namespace {

constexpr Duration kShortestDelay = 10ms;
constexpr Duration kLongestDelay = 1s;
constexpr Duration kFenceInterval = 10s;

}  // namespace

Evictor::Evictor(Loop& loop, Filesystem& filesystem, Clients& clients, LeaseTable& leases,
                 LockTable& locks, Fencer& fencer)
    : loop_(loop),
      filesystem_(filesystem),
      clients_(clients),
      leases_(leases),
      locks_(locks),
      fencer_(fencer),
      sweeper_(loop, [this] { sweep(); }),
      fencing_(loop) {}

void Evictor::ban(ClientId id) {
  Client* client = clients_.find(id);
  if (client == nullptr) return;
  client->is_banned = true;
  if (client->outbox != nullptr) client->outbox->close();
}

void Evictor::mark_gone(ClientId id) {
  ban(id);
  if (Client* client = clients_.find(id)) client->is_gone = true;
}

void Evictor::sweep_soon() {
  delay_ = {};
  sweeper_.schedule();
}

void Evictor::stop() {
  sweeper_.stop();
  fencing_.join();
}

// Clients may have been speaking while this server was frozen.
void Evictor::forgive_own_stall() {
  if (std::exchange(swept_at_, loop_.now()) + (2 * kLongestDelay) > loop_.now()) return;
  for (const auto& [id, client] : clients_.all()) {
    if (!client.is_banned) clients_.find(id)->heard_at = loop_.now();
  }
}

void Evictor::sweep() {
  const std::scoped_lock lock(sweeping_);
  forgive_own_stall();
  std::vector<ClientId> ids;
  for (const auto& [id, client] : clients_.all()) ids.push_back(id);
  for (const ClientId id : ids) {
    const Status advanced = advance(*clients_.find(id));
    if (advanced || !filesystem_.store().health()) continue;
    const std::string why = advanced.error().text();
    if (std::exchange(clients_.find(id)->problem, why) == why) continue;
    log::error("cannot take back what client {} holds: {}", raw(id), why);
  }
  delay_ = std::clamp(2 * delay_, kShortestDelay, kLongestDelay);
  sweeper_.schedule(delay_);
}

Status Evictor::advance(Client& client) {
  if (client.outbox == nullptr && fencer_.has_ended(client)) mark_gone(client.id());
  if (!client.is_evicted && !client.is_gone && swept_at_ < client.heard_at + client.lease)
    return {};
  ban(client.id());
  if (client.outbox != nullptr) return {};
  if (!client.is_evicted) TRY(evict(client));
  const bool is_harmless = client.is_gone || !TRY(can_write_anything(client.id()));
  if (is_harmless && (client.is_dismissed || fencer_.own_keys(client).empty()))
    return remove(client.id());
  start_fencing(client, is_harmless);
  return {};
}

// Durably, or after a restart it could reclaim what others have had since.
Status Evictor::evict(Client& client) {
  if (!client.is_gone) {
    log::warning("evicting client {} on {}", raw(client.id()), client.presence.host.name);
  }
  Client evicted = client;
  evicted.is_evicted = true;
  const auto writable = [&]() -> Result<std::vector<InodeNumber>> {
    TRY(clients_.record(evicted));
    Transaction transaction = TRY(filesystem_.store().begin());
    return Roster(transaction).writable_by(client.id());
  }();
  // Others would wait for it for ever, so if it may still write, only a repair can help.
  if (!writable && !client.is_gone) filesystem_.store().abandon(writable.error());
  TRY(filesystem_.store().health());
  leases_.expire(client.id(), writable.value_or(std::vector<InodeNumber>()));
  locks_.drop_all_of(client.id());
  client.is_evicted = true;
  clients_.end_grace(client);
  return {};
}

Result<bool> Evictor::can_write_anything(ClientId id) {
  Transaction transaction = TRY(filesystem_.store().begin());
  return leases_.blocks_any(id) || TRY(Grants(transaction).any_of(id)).length > 0;
}

void Evictor::start_fencing(const Client& client, bool only_dismisses) {
  Instant& next = next_fence_[client.id()];
  if (loop_.now() < next) return;
  next = Instant::max();
  fencing_.spawn([this, member = Membership(client), id = client.id(), only_dismisses] {
    const Result<bool> fenced = only_dismisses ? fencer_.dismiss(member) : fencer_.fence(member);
    Client* target = clients_.find(id);
    if (target == nullptr) return;
    next_fence_[id] = loop_.now() + (fenced.value_or(false) ? 0s : kFenceInterval);
    if (!fenced) {
      target->problem = fenced.error().text();
      log::error("cannot fence client {}: {}", raw(id), target->problem);
    } else if (only_dismisses) {
      target->is_dismissed = true;
      sweeper_.schedule();
    } else if (*fenced) {
      log::warning("fenced client {} on {}", raw(id), member.presence.host.name);
      mark_gone(id);
      sweeper_.schedule();
    }
  });
}

Status Evictor::remove(ClientId id) {
  const auto step = [&](Transaction& transaction) -> Result<bool> {
    Grants grants(transaction);
    const AgExtent extent = TRY(grants.any_of(id));
    if (extent.length == 0) return Roster(transaction).erase(id);
    TRY(grants.remove(id, extent));
    TRY(Allocator(transaction, filesystem_.ags()).release(extent));
    return false;
  };
  leases_.forget(id);
  for (bool done = false; !done;) done = TRY(transact(filesystem_.store(), step));
  clients_.erase(id);
  next_fence_.erase(id);
  log::info("client {} has left", raw(id));
  return {};
}

}  // namespace sanfs::mds
