#include "common/protocol/changes.h"
#include "mds/ops/operation.h"
#include "mds/ops/shortage.h"
#include "mds/tree/acl.h"

namespace sanfs::mds {
namespace {

Status update_acl(Operation& operation, Inode& inode) {
  ExtendedAttributes extended = TRY(operation.tree.read_extended(inode));
  if (!extended.contains(kAccessAclName)) return {};
  Acl acl = TRY(Acl::parse(extended.at(kAccessAclName)));
  acl.set_permissions(inode.attributes.mode);
  acl.apply_to(inode.attributes.mode, extended);
  return operation.set_extended(inode, extended);
}

}  // namespace

Status note_reads(Operation& operation, const wire::NoteReads& request,
                  wire::NoteReads::Reply& /*reply*/) {
  for (const wire::NoteReads::Read& read : request.reads()) {
    Result<Inode> found = operation.tree.load(InodeNumber{read.inode()});
    if (!found && found.error().code == ESTALE) continue;
    Inode inode = TRY(std::move(found));
    inode.attributes.accessed = std::max(inode.attributes.accessed, from_wire(read.accessed()));
    operation.report(inode);
    TRY(operation.tree.save(inode));
  }
  operation.tree.changed.clear();  // Nothing depends on an access time, so no one need wait.
  return {};
}

Status set_attributes(Operation& operation, const wire::SetAttributes& request,
                      wire::SetAttributes::Reply& /*reply*/) {
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kChanging));
  const Accounts before = Owners::of(inode.attributes).accounts();
  change_attributes(inode.attributes, request, operation.now);
  const Charge charge = Charge::of(inode.attributes);
  for (const Account& account : charge.owners.accounts()) {
    if (!std::ranges::contains(before, account))
      TRY(operation.require_quotas({account}, charge.amount()));
  }
  if (request.has_mode()) TRY(update_acl(operation, inode));
  operation.grant(inode);
  return operation.tree.save(inode);
}

Result<wire::SetAttributes::Reply> serve(Call& call, const wire::SetAttributes& request) {
  return within_quotas(call, [&] { return Operation::run(call, request, set_attributes); });
}

Result<wire::NoteReads::Reply> serve(Call& call, const wire::NoteReads& request) {
  return Operation::run(call, request, note_reads);
}

}  // namespace sanfs::mds
