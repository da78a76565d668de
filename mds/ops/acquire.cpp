#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

Status acquire(Operation& operation, const wire::Acquire& request,
               wire::Acquire::Reply& /*reply*/) {
  const Portion portion = from_wire(request.portion());
  const Inode inode = TRY(operation.inode(
      InodeNumber{request.inode()}, request.has_portion() ? Limit::to_use(portion) : kReading));
  if (request.has_portion() && !inode.attributes.is_file()) return fail(EINVAL);
  operation.grant(inode, nullptr, portion);
  return {};
}

}  // namespace

Result<wire::Acquire::Reply> serve(Call& call, const wire::Acquire& request) {
  return Operation::run(call, request, acquire);
}

}  // namespace sanfs::mds
