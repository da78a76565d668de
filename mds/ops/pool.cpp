#include <ranges>

#include "common/protocol/convert.h"
#include "mds/ops/call.h"

namespace sanfs::mds {
namespace {

constexpr Duration kPatienceWithReports = 1s;

void tell_members(Services& services, const wire::PoolChanged& notice) {
  for (const auto& [client, member] : services.masters.members())
    services.clients.notify(client, notice);
}

}  // namespace

void join_pool(const Call& call, const wire::PoolMember& member) {
  Masters& masters = call.services.masters;
  if (!masters.join(call.client, member)) return;
  wire::PoolChanged notice;
  (*notice.mutable_joined())[member.id()] = member.address();
  tell_members(call.services, notice);
  notice.set_is_whole(true);
  for (const auto& [client, other] : masters.members())
    (*notice.mutable_joined())[other.id()] = other.address();
  call.peer.outbox.notify(notice);
}

void leave_pool(Services& services, ClientId client) {
  const std::optional<MemberId> member = services.masters.leave(client);
  if (!member) return;
  wire::PoolChanged notice;
  notice.add_left(raw(*member));
  tell_members(services, notice);
}

Result<wire::Locate::Reply> serve(Call& call, const wire::Locate& request) {
  call.services.masters.await_claim(call.client, request);
  const Holding* held = call.services.leases.held_by(call.client, InodeNumber{request.inode()});
  if (held == nullptr) return wire::Locate::Reply();
  return call.services.masters.locate(call.client, *held, request);
}

Result<wire::GetPool::Reply> serve(Call& call, const wire::GetPool& /*request*/) {
  const Masters& masters = call.services.masters;
  Clients& clients = call.services.clients;
  clients.ask<wire::ReportPool>(std::views::keys(masters.members()) | std::ranges::to<std::set>(),
                                kPatienceWithReports);
  wire::GetPool::Reply reply;
  reply.set_known_masters(masters.size());
  for (const auto& [client, report] : masters.members()) {
    wire::GetPool::Member& member = *reply.add_members();
    to_wire(clients.find(client)->presence, member.mutable_presence());
    *member.mutable_report() = report;
  }
  return reply;
}

}  // namespace sanfs::mds
