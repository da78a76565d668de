#include "common/protocol/changes.h"
#include "mds/ops/operation.h"
#include "mds/ops/shortage.h"
#include "mds/tree/acl.h"

namespace sanfs::mds {
namespace {

bool is_known_kind(uint32_t mode) {
  return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
         S_ISCHR(mode) || S_ISBLK(mode);
}

Inode new_inode(Operation& operation, const wire::Create& request, const Inode& directory) {
  Inode inode;
  inode.attributes = new_attributes(request, directory.attributes, operation.now);
  inode.home.number = InodeNumber{request.number()};
  if (inode.attributes.is_directory()) {
    inode.striping = directory.striping;
  } else if (inode.attributes.is_file()) {
    inode.striping = directory.striping.for_new_file(inode.number(), request.ag_count());
  } else if (inode.attributes.is_symlink()) {
    inode.head = request.target();
  }
  return inode;
}

// Narrows the mode by the directory's default ACL, or else by the umask.
Result<ExtendedAttributes> inherit_permissions(Operation& operation, const Inode& directory,
                                               uint32_t umask, Attributes& attributes) {
  ExtendedAttributes inherited;
  if (attributes.is_symlink()) return inherited;
  auto defaults = TRY(operation.tree.read_extended(directory)).extract(kDefaultAclName);
  if (!defaults) {
    attributes.mode &= ~(umask & ACCESSPERMS);
    return inherited;
  }
  Acl acl = TRY(Acl::parse(defaults.mapped()));
  acl.set_permissions(acl.permissions() & attributes.mode);
  acl.apply_to(attributes.mode, inherited);
  if (attributes.is_directory()) inherited.insert(std::move(defaults));
  return inherited;
}

}  // namespace

Status create(Operation& operation, const wire::Create& request, wire::Create::Reply& reply) {
  if (!is_known_kind(request.mode())) return fail(EINVAL);
  if (request.target().size() > kLongestTargetBytes) return fail(ENAMETOOLONG);
  const Name name = from_wire(request.name());
  const bool named = !name.name.empty() || !S_ISREG(request.mode());
  Inode directory = TRY(named ? operation.directory_of(name, kChanging)
                              : operation.inode(name.directory, kReading));
  if (named) TRY(operation.require_absent(name));
  TRY(operation.require_room());

  Inode inode = new_inode(operation, request, directory);
  TRY(operation.require_quotas(Owners::of(inode.attributes).accounts(), {.files = 1}));
  const auto extended =
      TRY(inherit_permissions(operation, directory, request.umask(), inode.attributes));
  if (named) {
    TRY(operation.tree.create(inode, directory, name.name));
    operation.note_added(name);
    TRY(operation.save_directory(directory));
  } else {
    inode.attributes.link_count = 0;
    TRY(operation.tree.create_hidden(inode));
    TRY(operation.orphan(inode));
  }
  if (!extended.empty()) {
    TRY(operation.set_extended(inode, extended));
    TRY(operation.tree.save(inode));
  }
  operation.grant_new(inode, named ? &name : nullptr);
  reply.set_inode(raw(inode.number()));
  return {};
}

Result<wire::Create::Reply> serve(Call& call, const wire::Create& request) {
  wire::Create numbered = request;
  numbered.set_number(raw(TRY(call.services.filesystem.take_numbers(1))));
  numbered.set_ag_count(call.ags().online().size());
  return within_quotas(call, [&] { return Operation::run(call, numbered, create); });
}

}  // namespace sanfs::mds
