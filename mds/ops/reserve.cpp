#include "mds/ops/operation.h"
#include "mds/space/allocator.h"
#include "mds/space/grants.h"

namespace sanfs::mds {

Result<wire::Reserve::Reply> serve(Call& call, const wire::Reserve& request) {
  if (request.needed_blocks() == 0) return fail(EINVAL);
  const auto grant = [&](Transaction& transaction) -> Result<AgExtent> {
    TRY(require_metadata_room(transaction));
    const AgExtent extent =
        TRY(Allocator(transaction, call.ags())
                .allocate(from_wire(request.wanted()), request.needed_blocks(),
                          call.services.clients.all().at(call.client).reachable));
    TRY(Grants(transaction).add(call.client, extent));
    return extent;
  };
  const AgExtent extent =
      TRY(with_all_free_space(call, [&] { return transact(call.store(), grant); }));
  wire::Reserve::Reply reply;
  to_wire(extent, reply.mutable_granted());
  // With the grant, whatever freed these blocks becomes durable, so no crash can bring back a file
  // that names them.
  TRY(call.store().sync());
  return reply;
}

Result<wire::GiveBack::Reply> serve(Call& call, const wire::GiveBack& request) {
  return transact(call.store(), [&](Transaction& transaction) -> Result<wire::GiveBack::Reply> {
    for (const wire::Space& space : request.spaces()) {
      TRY(Grants(transaction).remove(call.client, from_wire(space)));
      TRY(Allocator(transaction, call.ags()).release(from_wire(space)));
    }
    return wire::GiveBack::Reply();
  });
}

}  // namespace sanfs::mds
