#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

constexpr uint32_t kMostLinks = std::numeric_limits<int32_t>::max();

}  // namespace

Status link(Operation& operation, const wire::Link& request, wire::Link::Reply& /*reply*/) {
  const Name name = from_wire(request.name());
  Inode directory = TRY(operation.directory_of(name, kChanging));
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kChanging));
  TRY(operation.require_absent(name));
  if (inode.attributes.is_directory()) return fail(EPERM);
  TRY(operation.require_same_tree(inode, directory));
  if (inode.attributes.link_count >= kMostLinks) return fail(EMLINK);
  TRY(operation.require_room());

  if (inode.attributes.link_count == 0) TRY(operation.adopt(inode));
  inode.attributes.changed = operation.now;
  TRY(operation.tree.link(inode, directory, name.name));
  TRY(operation.tree.save(inode));
  operation.note_added(name);
  TRY(operation.save_directory(directory));
  operation.grant(inode, &name);
  return {};
}

Result<wire::Link::Reply> serve(Call& call, const wire::Link& request) {
  return Operation::run(call, request, link);
}

}  // namespace sanfs::mds
