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

Status exchange(Operation& operation, const DirectoryTree::Named& moved, Inode& directory,
                const Entry& entry, const Name& new_name) {
  if (S_ISDIR(entry.kind)) TRY(require_outside(operation, moved.directory, entry.number));
  Inode inode = TRY(operation.inode(entry, kUnnaming));
  if (&directory != &moved.directory) TRY(operation.require_same_tree(inode, moved.directory));
  inode.attributes.changed = operation.now;
  TRY(operation.tree.exchange(moved, {inode, directory, entry}));
  operation.grant(inode, &new_name);
  return operation.tree.save(inode);
}

}  // namespace

Status rename(Operation& operation, const wire::Rename& request, wire::Rename::Reply& /*reply*/) {
  const Name from = from_wire(request.from());
  const Name to = from_wire(request.to());
  Inode source = TRY(operation.directory_of(from, kChanging));
  Inode other = TRY(operation.directory_of(to, kChanging));
  const bool crosses = from.directory != to.directory;
  Inode& target = crosses ? other : source;

  const auto entry = TRY(operation.tree.find(from.directory, from.name));
  const auto victim = TRY(operation.tree.find(to.directory, to.name));
  const bool exchanges = request.manner() == wire::Rename::EXCHANGE;
  if (!entry || (exchanges && !victim)) return fail(ENOENT);
  if (victim && request.manner() == wire::Rename::NO_REPLACE) return fail(EEXIST);
  if (victim && victim->number == entry->number) return {};
  if (crosses && S_ISDIR(entry->kind)) TRY(require_outside(operation, target, entry->number));
  if (!victim || exchanges) TRY(operation.require_room());

  Inode inode = TRY(operation.inode(*entry, kUnnaming));
  if (crosses) TRY(operation.require_same_tree(inode, target));
  inode.attributes.changed = operation.now;
  if (victim && exchanges) {
    TRY(exchange(operation, {inode, source, *entry}, target, *victim, from));
  } else {
    if (victim) TRY(replace(operation, target, *victim, *entry));
    TRY(operation.tree.move(inode, source, *entry, target, to.name));
    operation.report_absent(from);
    operation.note_added(to);
  }
  TRY(operation.tree.save(inode));
  TRY(operation.save_directory(source));
  if (crosses) TRY(operation.save_directory(target));
  operation.grant(inode, &to);
  return {};
}

Result<wire::Rename::Reply> serve(Call& call, const wire::Rename& request) {
  return Operation::run(call, request, rename);
}

}  // namespace sanfs::mds
