#include "mds/membership/clients.h"

#include "common/base/log.h"

namespace sanfs::mds {

Status Clients::recover() {
  Transaction transaction = TRY(filesystem_.store().begin());
  for (const Membership& member : TRY(Roster(transaction).all())) {
    Client& client = clients_[member.presence.client] = {member};
    client.heard_at = loop_.now();
    client.is_banned = client.is_evicted;
    client.holds_up_grace = !client.is_evicted;
    if (client.is_evicted) {
      leases_.expire(client.id(), TRY(Roster(transaction).writable_by(client.id())));
    } else {
      leases_.suspend();
    }
  }
  return {};
}

Clients::Client* Clients::find(ClientId id) {
  const auto found = clients_.find(id);
  return found == clients_.end() ? nullptr : &found->second;
}

std::set<AgNumber> Clients::reachable_by(ClientId id) const {
  std::set<AgNumber> ags;
  for (const auto& [ag, keys] : clients_.at(id).reaches) ags.insert(ag);
  return ags;
}

Status Clients::record(const Client& client) {
  TRY(transact(filesystem_.store(), [&](Transaction& step) { return Roster(step).put(client); }));
  return filesystem_.store().sync();
}

Result<ClientId> Clients::admit(Presence presence, Outbox& outbox) {
  presence.client = TRY(transact(filesystem_.store(), [](Transaction& step) -> Result<ClientId> {
    MasterSuperblock& master = *TRY(step.edit_master());
    return ClientId{std::exchange(master.next_client, master.next_client + 1).get()};
  }));
  TRY(filesystem_.store().sync());
  Client& client = clients_[presence.client] = {{presence, lease_}, &outbox};
  client.is_connected = true;
  client.is_recorded = false;
  client.heard_at = loop_.now();
  log::info("client {} joined from {}", raw(presence.client), presence.host.name);
  return presence.client;
}

Status Clients::attach(ClientId id, const Reaches& reaches, std::vector<uint64_t> claim_scopes) {
  const std::scoped_lock lock(changing_keys);
  Client& client = clients_.at(id);
  client.presence.claim_scopes = std::move(claim_scopes);
  client.reaches = reaches;
  client.is_recorded = true;
  return record(client);
}

Status Clients::resume(const Presence& presence, Outbox& outbox) {
  Client* client = nullptr;
  changed_.wait([&] {
    client = find(presence.client);
    if (client == nullptr || client->is_banned ||
        client->presence.host.boot != presence.host.boot ||
        client->presence.host.process != presence.host.process) {
      client = nullptr;
    } else if (client->outbox != nullptr) {
      client->outbox->close();
    }
    return client == nullptr || client->outbox == nullptr;
  });
  if (client == nullptr) {
    TRY(filesystem_.device().beat());  // Only the owner of the devices can say so.
    return fail(ESTALE, "client {} has been evicted", raw(presence.client));
  }
  client->outbox = &outbox;
  client->heard_at = loop_.now();
  if (client->lease >= lease_) return {};
  client->lease = lease_;
  Status recorded = record(*client);
  if (!recorded) on_requests_ended(presence.client);
  return recorded;
}

// A server that has taken the device since the last beat will wait a whole lease from then.
Duration Clients::renew(ClientId id) {
  Client& client = clients_.at(id);
  if (client.is_banned) return {};
  client.heard_at = loop_.now();
  return lease_ - (loop_.now() - filesystem_.device().confirmed_at());
}

void Clients::on_disconnect(ClientId id) {
  clients_.at(id).is_connected = false;
  leases_.disconnect(id);
  changed_.notify_all();
}

void Clients::on_requests_ended(ClientId id) {
  Client& client = clients_.at(id);
  client.outbox = nullptr;
  if (!client.is_recorded || client.has_said_goodbye) client.is_gone = client.is_banned = true;
  changed_.notify_all();
}

void Clients::end_grace(Client& client) {
  if (std::exchange(client.holds_up_grace, false)) leases_.resume();
}

void Clients::await_answers(const std::set<ClientId>& ids, uint64_t ticket, Duration patience) {
  for (const ClientId id : ids) {
    if (Client* client = find(id); client != nullptr && client->is_connected)
      client->unanswered.insert(ticket);
  }
  changed_.wait_for(loop_, patience, [&] {
    return std::ranges::all_of(ids, [&](ClientId id) {
      const Client* client = find(id);
      return client == nullptr || !client->is_connected || !client->unanswered.contains(ticket);
    });
  });
}

void Clients::on_done(ClientId id, const wire::Done& done) {
  Client& client = clients_.at(id);
  client.unanswered.erase(done.ticket());
  if (done.has_settled()) client.settled = std::max(client.settled, done.ticket());
  changed_.notify_all();
}

// One that is evicted can commit nothing more, and one that joins meanwhile has nothing to settle.
Status Clients::settle_all() {
  constexpr Duration kPatience = 20s;
  const Instant deadline = loop_.now() + lease_ + kPatience;
  const uint64_t earlier = last_ticket_;
  std::set<ClientId> ids = this->ids();
  while (true) {
    std::erase_if(ids, [&](ClientId id) {
      const Client* client = find(id);
      return client == nullptr || client->is_evicted || client->settled > earlier;
    });
    if (ids.empty()) return {};
    TRY(filesystem_.store().health());
    if (loop_.now() > deadline) {
      return fail(ETIMEDOUT, "client {} on {} does not commit its writes; try again, or evict it",
                  raw(*ids.begin()), find(*ids.begin())->presence.host.name);
    }
    ask<wire::Settle>(ids);
    loop_.sleep(10ms);
  }
}

}  // namespace sanfs::mds
