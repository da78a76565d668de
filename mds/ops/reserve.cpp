#include "mds/ops/operation.h"
#include "mds/ops/shortage.h"
#include "mds/space/allocator.h"
#include "mds/space/grants.h"

namespace sanfs::mds {
namespace {

Status reserve(Operation& operation, const wire::Reserve& request, wire::Reserve::Reply& reply) {
  const Call& call = operation.call;
  if (request.needed_blocks() == 0) return fail(EINVAL);
  TRY(operation.require_room());
  std::set<AgNumber> allowed = call.services.clients.reachable_by(call.client);
  if (!request.ags().empty())
    std::erase_if(allowed,
                  [&](AgNumber ag) { return !std::ranges::contains(request.ags(), raw(ag)); });
  const Allocator::Wish wish{from_wire(request.wanted()), request.needed_blocks(),
                             request.least_blocks()};
  const AgExtent extent = TRY(Allocator(operation.transaction, call.ags()).allocate(wish, allowed));
  to_wire(extent, reply.mutable_granted());
  return Grants(operation.transaction).add(call.client, extent);
}

}  // namespace

Status give_back(Operation& operation, const wire::GiveBack& request,
                 wire::GiveBack::Reply& /*reply*/) {
  for (const wire::Space& space : request.spaces()) {
    Allocator allocator(operation.transaction, operation.call.ags());
    if (allocator.owned_by(from_wire(space)) != from_wire(space)) return fail(EINVAL);
    TRY(Grants(operation.transaction).remove(operation.call.client, from_wire(space)));
    TRY(allocator.release(from_wire(space)));
  }
  return {};
}

void recall_space(Call& call, const std::optional<std::set<ClientId>>& clients) {
  if (!call.services.leases.wait_until_resumed(call.client)) return;
  call.services.clients.ask<wire::RecallSpace>(clients.value_or(call.services.clients.ids()));
  std::ignore = call.store().begin();  // Waits for the logs that came before the answers.
  call.services.evictor.sweep();
  call.services.reaper.drain();
}

Result<wire::Reserve::Reply> serve(Call& call, const wire::Reserve& request) {
  auto reply = with_all_free_space(call, [&] { return Operation::run(call, request, reserve); });
  // With the grant, whatever freed these blocks becomes durable, so no crash can bring back a file
  // that names them.
  if (reply) TRY(call.sync());
  return reply;
}

Result<wire::GiveBack::Reply> serve(Call& call, const wire::GiveBack& request) {
  return Operation::run(call, request, give_back);
}

}  // namespace sanfs::mds
