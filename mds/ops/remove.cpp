#include "mds/ops/operation.h"

namespace sanfs::mds {

Status remove(Operation& operation, const wire::Remove& request, wire::Remove::Reply& /*reply*/) {
  const Name name = from_wire(request.name());
  Inode directory = TRY(operation.directory_of(name, kChanging));
  const auto entry = TRY(operation.tree.find(name.directory, name.name));
  if (!entry) return fail(ENOENT);
  if (request.directory() != S_ISDIR(entry->kind)) {
    return fail(request.directory() ? ENOTDIR : EISDIR);
  }
  Inode inode = TRY(operation.inode(*entry, kUnnaming));
  TRY(operation.unlink(inode, directory, *entry));
  return operation.save_directory(directory);
}

Result<wire::Remove::Reply> serve(Call& call, const wire::Remove& request) {
  return Operation::run(call, request, remove);
}

}  // namespace sanfs::mds
