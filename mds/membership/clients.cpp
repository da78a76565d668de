#include "mds/membership/clients.h"

#include "common/base/log.h"
#include "mds/space/grants.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

constexpr Duration kFirstSweepDelay = 10ms;
constexpr Duration kLongestSweepDelay = 1s;
constexpr Duration kAnswerPatience = 5s;
constexpr Duration kDismissalPatience = 30s;

Tree<ClientKey> client_tree(Transaction& transaction) {
  return metadata_tree<ClientKey>(transaction, MetadataTree::kClients);
}

Result<std::vector<Presence>> read_clients(Transaction& transaction) {
  std::vector<Presence> found;
  Cursor cursor = TRY(client_tree(transaction).first());
  while (cursor.valid()) {
    const auto record = TRY(cursor.value_as<ClientRecord>());
    const Host host{std::string(record.host.get()), record.machine, record.boot, record.process};
    found.push_back({cursor.key<ClientKey>().client, host, record.claim_scope});
    TRY(cursor.next());
  }
  return found;
}

}  // namespace

Clients::Clients(World& world, Filesystem& filesystem, LeaseTable& leases, Reaper& reaper)
    : world_(world),
      filesystem_(filesystem),
      leases_(leases),
      reaper_(reaper),
      sweeper_(world.loop, [this] { sweep(); }) {}

Status Clients::recover() {
  TRY(transact(filesystem_.store(), [&](Transaction& transaction) -> Status {
    for (const Presence& presence : TRY(read_clients(transaction))) {
      clients_[presence.client] = {.presence = presence, .from_earlier_run = true};
    }
    for (const InodeNumber number : TRY(Unfinished(transaction).all())) {
      const auto inode = DirectoryTree(transaction).load(number);
      if (inode && inode->attributes.link_count == 0) earlier_orphans_.push_back(number);
    }
    return {};
  }));
  sweep();
  return {};
}

Status Clients::record(const Presence& presence) {
  const ClientRecord record{presence.host.machine, presence.host.boot, presence.claim_scope,
                            presence.host.process, decltype(record.host)(presence.host.name)};
  TRY(transact(filesystem_.store(), [&](Transaction& transaction) {
    return client_tree(transaction).put({presence.client}, packed_bytes(record));
  }));
  return filesystem_.store().sync();
}

Result<ClientId> Clients::admit(Presence presence, Channel& channel) {
  presence.claim_scope = 0;
  presence.client = TRY(transact(filesystem_.store(), [](Transaction& step) -> Result<ClientId> {
    MasterSuperblock& master = *TRY(step.edit_master());
    return ClientId{std::exchange(master.next_client, master.next_client + 1).get()};
  }));
  TRY(record(presence));
  clients_[presence.client] = {.presence = presence, .channel = &channel, .requests_ended = false};
  log::info("client {} joined from {}", raw(presence.client), presence.host.name);
  return presence.client;
}

Status Clients::attach(ClientId id, const std::set<AgNumber>& ags, uint64_t claim_scope) {
  Client& client = clients_.at(id);
  client.presence.claim_scope = claim_scope;
  TRY(record(client.presence));
  client.reachable = ags;
  return {};
}

void Clients::on_disconnect(ClientId id) {
  clients_.at(id).channel = nullptr;
  leases_.lose(id);
  changed_.notify_all();
}

void Clients::on_requests_ended(ClientId id) {
  Client& client = clients_.at(id);
  client.requests_ended = true;
  if (!client.known_gone) log::warning("lost client {} on {}", raw(id), client.presence.host.name);
  sweep_delay_ = 0ns;
  sweep();
}

void Clients::mark_gone(ClientId id) {
  const auto client = clients_.find(id);
  if (client != clients_.end()) client->second.known_gone = true;
}

void Clients::sweep() {
  const std::scoped_lock lock(sweeping_);
  const auto ags = filesystem_.ags().devices();
  std::vector<ClientId> gone;
  for (const auto& [id, client] : clients_) {
    if (!client.requests_ended) continue;
    if (client.known_gone || is_provably_gone(client.presence, world_.host, ags)) {
      gone.push_back(id);
    } else {
      sweep_delay_ = std::clamp(sweep_delay_ * 2, kFirstSweepDelay, kLongestSweepDelay);
      sweeper_.schedule(sweep_delay_);
    }
  }
  for (const ClientId id : gone) {
    if (const Status removed = remove(id); !removed) {
      log::error("cannot take back the space of client {}: {}", raw(id), removed.error().text());
    }
  }
  if (std::ranges::none_of(clients_, [](const auto& it) { return it.second.from_earlier_run; })) {
    for (const InodeNumber inode : std::exchange(earlier_orphans_, {})) reaper_.on_orphaned(inode);
  }
}

Status Clients::remove(ClientId id) {
  leases_.forget(id);
  const auto step = [&](Transaction& transaction) -> Result<bool> {
    Grants grants(transaction);
    const AgExtent extent = TRY(grants.any_of(id));
    if (extent.length == 0) {
      TRY(client_tree(transaction).erase({id}));
      return true;
    }
    TRY(grants.remove(id, extent));
    TRY(Allocator(transaction, filesystem_.ags()).release(extent));
    return false;
  };
  for (bool done = false; !done;) done = TRY(transact(filesystem_.store(), step));
  clients_.erase(id);
  log::info("client {} has left", raw(id));
  return {};
}

void Clients::await_answers(const std::set<ClientId>& ids, uint64_t ticket) {
  for (const ClientId id : ids) clients_.at(id).unanswered.insert(ticket);
  changed_.wait_for(world_.loop, kAnswerPatience, [&] {
    return std::ranges::all_of(ids, [&](ClientId id) {
      const auto client = clients_.find(id);
      return client == clients_.end() || client->second.channel == nullptr ||
             !client->second.unanswered.contains(ticket);
    });
  });
}

void Clients::on_done(ClientId id, uint64_t ticket) {
  clients_.at(id).unanswered.erase(ticket);
  changed_.notify_all();
}

void Clients::recall_space() {
  std::set<ClientId> connected;
  for (const auto& [id, client] : clients_) {
    if (client.channel != nullptr) connected.insert(id);
  }
  ask<wire::RecallSpace>(connected);
  std::ignore = filesystem_.store().begin();  // Waits for the logs that came before the answers.
  sweep();
  reaper_.drain();
}

void Clients::dismiss_all() {
  notify_all(wire::Stopping());
  changed_.wait_for(world_.loop, kDismissalPatience, [&] {
    return std::ranges::all_of(clients_,
                               [](const auto& it) { return it.second.channel == nullptr; });
  });
}

}  // namespace sanfs::mds
