#include "mds/ops/operation.h"
#include "mds/tree/acl.h"

namespace sanfs::mds {
namespace {

Status change_mode(Operation& operation, Inode& inode, uint32_t mode) {
  inode.attributes.mode = (inode.attributes.mode & S_IFMT) | (mode & ALLPERMS);
  ExtendedAttributes extended = TRY(operation.tree.read_extended(inode));
  if (!extended.contains(kAccessAclName)) return {};
  Acl acl = TRY(Acl::parse(extended.at(kAccessAclName)));
  acl.set_permissions(mode);
  acl.apply_to(inode.attributes.mode, extended);
  return operation.set_extended(inode, extended);
}

Status set_attributes(Operation& operation, const wire::SetAttributes& request,
                      wire::SetAttributes::Reply& /*reply*/) {
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kChanging));
  Attributes& attributes = inode.attributes;
  if (request.has_mode()) TRY(change_mode(operation, inode, request.mode()));
  attributes.mode &= ~(request.cleared_mode() & (S_ISUID | S_ISGID));
  if (request.has_user()) attributes.user = request.user();
  if (request.has_group()) attributes.group = request.group();
  if (request.has_accessed()) attributes.accessed = from_wire(request.accessed());
  if (request.has_modified()) attributes.modified = from_wire(request.modified());
  attributes.changed = operation.now;
  operation.grant(inode);
  return operation.tree.save(inode);
}

Status note_reads(Operation& operation, const wire::NoteReads& request,
                  wire::NoteReads::Reply& /*reply*/) {
  for (const wire::NoteReads::Read& read : request.reads()) {
    Inode inode = TRY(operation.tree.load(InodeNumber{read.inode()}));
    inode.attributes.accessed = std::max(inode.attributes.accessed, from_wire(read.accessed()));
    operation.report(inode);
    TRY(operation.tree.save(inode));
  }
  return {};
}

}  // namespace

Result<wire::SetAttributes::Reply> serve(Call& call, const wire::SetAttributes& request) {
  return Operation::run(call, request, set_attributes);
}

Result<wire::NoteReads::Reply> serve(Call& call, const wire::NoteReads& request) {
  return Operation::run(call, request, note_reads);
}

}  // namespace sanfs::mds
