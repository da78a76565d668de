#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

Status acquire(Operation& operation, const wire::Acquire& request,
               wire::Acquire::Reply& /*reply*/) {
  const Lease lease = lease_from_wire(request.lease());
  if (lease < Lease::kShared) return fail(EINVAL);
  const Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, compatible_with(lease)));
  if (lease == Lease::kExclusive && !inode.attributes.is_file()) return fail(EINVAL);
  operation.grant(inode, lease);
  return {};
}

}  // namespace

Result<wire::Acquire::Reply> serve(Call& call, const wire::Acquire& request) {
  return Operation::run(call, request, acquire);
}

}  // namespace sanfs::mds
