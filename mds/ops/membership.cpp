#include "common/base/log.h"
#include "common/protocol/caller.h"
#include "common/protocol/convert.h"
#include "mds/ops/call.h"

namespace sanfs::mds {
namespace {

constexpr size_t kErasuresPerStep = 256;

Status read_receipts(Call& call) {
  Transaction transaction = TRY(call.store().begin());
  Peer& peer = call.peer;
  for (const std::string& stored : TRY(Roster(transaction).receipts_of(peer.client))) {
    const auto receipt = TRY(Frame{.body = text_bytes(stored)}.parse<wire::Receipt>());
    peer.position = std::max(peer.position, {receipt.applied(), receipt.step()});
    peer.earlier_receipts[slot_of(receipt.call())] = receipt;
  }
  return {};
}

// Whatever this server has done for the client is made durable, so the rest is as after a restart.
Status resume(Call& call, const Presence& presence, wire::Durable& durable) {
  Peer& peer = call.peer;
  TRY(call.services.clients.resume(presence, peer.outbox));
  peer.client = presence.client;
  peer.is_replaying = true;
  if (const Status read = read_receipts(call); !read) {
    if (call.store().health()) call.services.evictor.ban(peer.client);
    return read;
  }
  TRY(call.store().sync());
  peer.confirmed = peer.position;
  durable.set_applied(peer.position.applied);
  durable.set_step(peer.position.step);
  return {};
}

}  // namespace

Result<wire::Hello::Reply> serve(Call& call, const wire::Hello& request) {
  if (request.protocol_version() != kProtocolVersion) {
    return fail(EPROTONOSUPPORT, "the server speaks protocol {} and this client speaks {}",
                kProtocolVersion, request.protocol_version());
  }
  TRY(require_known_features(request.features(), "the client", "the server"));
  if (!request.filesystem().empty() &&
      id_from_wire(request.filesystem()) != call.store().filesystem()) {
    return fail(ENXIO, "the server has another filesystem now");
  }
  if (std::exchange(call.peer.greeted, true)) return fail(EISCONN);
  Clients& clients = call.services.clients;
  const Presence presence = from_wire(request.presence());
  wire::Hello::Reply reply;
  if (presence.client != kOwnerClaim) {
    TRY(resume(call, presence, *reply.mutable_durable()));
  } else {
    call.peer.client = TRY(clients.admit(presence, call.peer.outbox));
  }
  reply.set_client(raw(call.peer.client));
  to_wire(call.store().filesystem(), reply.mutable_filesystem());
  for (const auto& [id, client] : clients.all()) {
    if (client.outbox == nullptr) to_wire(client.presence, reply.add_lost());
  }
  return reply;
}

void reclaim(Call& call, const wire::Reclaim& notice) {
  Clients::Client& client = *call.services.clients.find(call.client);
  call.services.leases.reclaim(call.client, notice);
  client.is_connected = true;
  client.unanswered.clear();
  call.peer.outbox.notify(describe_ags(call.ags()));
  call.peer.credits = std::min(notice.credits(), 2 * kMostCreditsPerRequest);
  call.store().credits += call.peer.credits;
  call.services.allowances.forget(call.client);
  for (const wire::Allowance& allowance : notice.allowances())
    call.services.allowances.give(call.client, from_wire(allowance.account()),
                                  from_wire(allowance.amount()));
  // A limit may have been lowered meanwhile.
  if (!notice.allowances().empty()) call.peer.outbox.notify(wire::RecallSpace());
  // A server that has been running knows the locks better than the client does.
  if (!client.holds_up_grace) return;
  call.services.locks.drop_all_of(call.client);
  for (const wire::Lock& lock : notice.locks()) call.services.locks.reclaim(call.client, lock);
}

// Releases are not replayed, so the files that the client has stopped writing are found here.
Status end_replay(Call& call) {
  call.peer.is_replaying = false;
  TRY(call.peer.log_health);
  call.peer.outbox.notify(TRY(describe_quotas(call.store())));
  auto files = TRY(transact(call.store(), [&](Transaction& transaction) {
    return Roster(transaction).writable_by(call.client);
  }));
  while (!files.empty()) {
    TRY(transact(call.store(), [&](Transaction& transaction) -> Status {
      for (size_t count = 0; count < kErasuresPerStep && !files.empty(); ++count) {
        const Holding* held = call.services.leases.held_by(call.client, files.back());
        if (held == nullptr || held->writable.empty()) {
          TRY(Roster(transaction).erase_writer(call.client, files.back()));
        }
        files.pop_back();
      }
      return {};
    }));
  }
  Clients::Client& client = *call.services.clients.find(call.client);
  call.services.clients.end_grace(client);
  log::info("client {} is back from {}", raw(call.client), client.presence.host.name);
  return {};
}

wire::AgsChanged describe_ags(const AgTable& ags) {
  wire::AgsChanged notice;
  for (const auto& [number, ag] : ags.all()) to_wire(ag->description(), notice.add_ags());
  return notice;
}

Result<wire::ListAgs::Reply> serve(Call& call, const wire::ListAgs& request) {
  if (call.peer.is_client()) call.peer.outbox.notify(describe_ags(call.ags()));
  wire::ListAgs::Reply reply;
  for (const auto& [number, served] : std::map(call.ags().all())) {
    if (!served->is_online() || std::ranges::contains(request.known(), raw(number))) continue;
    if (const auto ag = served->describe_for_client()) to_wire(*ag, reply.add_ags());
  }
  return reply;
}

Result<wire::Attach::Reply> serve(Call& call, const wire::Attach& request) {
  Reaches reaches;
  for (const wire::Attach::Reach& reach : request.ags()) {
    if (reach.ag() >= kMostAgs || std::cmp_greater(reach.keys_size(), kMostMembers))
      return fail(EINVAL, "there is no such AG as {}", reach.ag());
    reaches[AgNumber{reach.ag()}].assign(reach.keys().begin(), reach.keys().end());
  }
  for (const uint64_t id : request.gone()) {
    const Clients::Client* lost = call.services.clients.find(ClientId{id});
    if (lost != nullptr && (!lost->is_connected || lost->is_banned))
      call.services.evictor.mark_gone(ClientId{id});
  }
  if (!request.gone().empty()) call.services.evictor.sweep();
  TRY(call.services.clients.attach(call.client, reaches,
                                   {request.claim_scopes().begin(), request.claim_scopes().end()}));
  call.peer.outbox.notify(TRY(describe_quotas(call.store())));
  return wire::Attach::Reply();
}

// The client closes the connection when it has the answer.
Result<wire::Goodbye::Reply> serve(Call& call, const wire::Goodbye& /*request*/) {
  TRY(call.sync());
  call.services.clients.find(call.client)->has_said_goodbye = true;
  call.services.allowances.forget(call.client);
  return wire::Goodbye::Reply();
}

}  // namespace sanfs::mds
