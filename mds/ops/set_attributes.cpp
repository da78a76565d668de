#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

Status set_attributes(Operation& operation, const wire::SetAttributes& request,
                      wire::SetAttributes::Reply& /*reply*/) {
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kChanging));
  Attributes& attributes = inode.attributes;
  if (request.has_mode())
    attributes.mode = (attributes.mode & S_IFMT) | (request.mode() & ALLPERMS);
  if (request.has_user()) attributes.user = request.user();
  if (request.has_group()) attributes.group = request.group();
  if (request.has_accessed()) attributes.accessed = from_wire(request.accessed());
  if (request.has_modified()) attributes.modified = from_wire(request.modified());
  attributes.changed = operation.now;
  operation.grant(inode, Lease::kShared);
  return operation.tree.save(inode);
}

}  // namespace

Result<wire::SetAttributes::Reply> serve(Call& call, const wire::SetAttributes& request) {
  return Operation::run(call, request, set_attributes);
}

}  // namespace sanfs::mds
