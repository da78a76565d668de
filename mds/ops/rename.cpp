#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

// Transactions run one at a time, so two renames cannot each pass this and make a loop together.
Status require_outside(Operation& operation, const Inode& directory, InodeNumber moved) {
  for (Inode above = directory; above.number() != moved;) {
    if (above.parent() == kHiddenParent) return {};
    above = TRY(operation.tree.load(above.parent()));
  }
  return fail(EINVAL);
}

Status replace(Operation& operation, Inode& directory, const Entry& victim, const Entry& moved) {
  if (S_ISDIR(moved.kind) != S_ISDIR(victim.kind)) {
    return fail(S_ISDIR(moved.kind) ? ENOTDIR : EISDIR);
  }
  Inode inode = TRY(operation.inode(victim, kUnnaming));
  return operation.unlink(inode, directory, victim);
}

Status rename(Operation& operation, const wire::Rename& request, wire::Rename::Reply& /*reply*/) {
  const Name from = from_wire(request.from());
  const Name to = from_wire(request.to());
  Inode source = TRY(operation.directory_of(from, kChanging));
  Inode other = TRY(operation.directory_of(to, kChanging));
  const bool crosses = from.directory != to.directory;
  Inode& target = crosses ? other : source;

  const auto entry = TRY(operation.tree.find(from.directory, from.name));
  const auto victim = TRY(operation.tree.find(to.directory, to.name));
  if (!entry) return fail(ENOENT);
  if (victim && request.no_replace()) return fail(EEXIST);
  if (victim && victim->number == entry->number) return {};
  if (crosses && S_ISDIR(entry->kind)) TRY(require_outside(operation, target, entry->number));
  TRY(victim ? replace(operation, target, *victim, *entry)
             : require_metadata_room(operation.transaction));

  Inode inode = TRY(operation.inode(*entry, kUnnaming));
  inode.attributes.changed = operation.now;
  TRY(operation.tree.move(inode, source, *entry, target, to.name));
  TRY(operation.tree.save(inode));
  TRY(operation.save_directory(source));
  if (crosses) TRY(operation.save_directory(target));
  operation.report_absent(from);
  operation.grant(inode, Lease::kShared, &to);
  return {};
}

}  // namespace

Result<wire::Rename::Reply> serve(Call& call, const wire::Rename& request) {
  return Operation::run(call, request, rename);
}

}  // namespace sanfs::mds
