#include "mds/ops/operation.h"
#include "mds/tree/acl.h"

namespace sanfs::mds {
namespace {

Status read_extended(Operation& operation, const wire::ReadExtended& request,
                     wire::ReadExtended::Reply& /*reply*/) {
  const Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, {}));
  operation.report_extended(encode_extended(TRY(operation.tree.read_extended(inode))));
  operation.grant(inode);
  return {};
}

}  // namespace

Status set_extended(Operation& operation, const wire::SetExtended& request,
                    wire::SetExtended::Reply& /*reply*/) {
  const std::string& name = request.name();
  if (name.empty() || name.size() > kLongestNameBytes) return fail(ERANGE);
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kChanging));
  ExtendedAttributes extended = TRY(operation.tree.read_extended(inode));
  const bool existed = extended.erase(name) > 0;
  if (existed && request.must_be_new()) return fail(EEXIST);
  if (!existed && request.must_exist()) return fail(ENODATA);
  if (request.has_value()) {
    extended.emplace(name, request.value());
    if (name == kDefaultAclName) TRY(Acl::parse(request.value()));
    if (name == kAccessAclName) {
      TRY(Acl::parse(request.value())).apply_to(inode.attributes.mode, extended);
    }
  }
  inode.attributes.mode &= ~(request.cleared_mode() & (S_ISUID | S_ISGID));
  inode.attributes.changed = operation.now;
  TRY(operation.set_extended(inode, extended));
  operation.grant(inode);
  return operation.tree.save(inode);
}

Result<wire::ReadExtended::Reply> serve(Call& call, const wire::ReadExtended& request) {
  return Operation::run(call, request, read_extended);
}

Result<wire::SetExtended::Reply> serve(Call& call, const wire::SetExtended& request) {
  return Operation::run(call, request, set_extended);
}

}  // namespace sanfs::mds
