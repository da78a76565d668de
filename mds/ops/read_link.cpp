#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

// A target never changes, so it needs no lease.
Status read_link(Operation& operation, const wire::ReadLink& request,
                 wire::ReadLink::Reply& reply) {
  const Inode inode = TRY(operation.tree.load(InodeNumber{request.inode()}));
  if (!inode.attributes.is_symlink()) return fail(EINVAL);
  reply.set_target(TRY(operation.tree.read_target(inode)));
  return {};
}

}  // namespace

Result<wire::ReadLink::Reply> serve(Call& call, const wire::ReadLink& request) {
  return Operation::run(call, request, read_link);
}

}  // namespace sanfs::mds
