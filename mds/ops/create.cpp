#include "mds/ops/operation.h"
#include "mds/tree/acl.h"

namespace sanfs::mds {
namespace {

constexpr size_t kMostDefaultColumns = 16;

bool is_known_kind(uint32_t mode) {
  return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
         S_ISCHR(mode) || S_ISBLK(mode);
}

// Files take turns at starting on each AG, so that small ones spread too.
Result<Striping> file_striping(Operation& operation, Striping inherited) {
  const size_t ag_count = std::max<size_t>(operation.call.ags().online().size(), 1);
  if (inherited.columns == 0) inherited.columns = std::min(ag_count, kMostDefaultColumns);
  inherited.first_ag = TRY(operation.transaction.master()).next_inode % ag_count;
  return inherited;
}

Result<Inode> new_inode(Operation& operation, const wire::Create& request, const Inode& directory) {
  const Attributes& parent = directory.attributes;
  const bool inherits_group = (parent.mode & S_ISGID) != 0;
  Inode inode{.attributes = {.mode = request.mode() & (S_IFMT | ALLPERMS),
                             .user = request.user(),
                             .group = inherits_group ? parent.group : request.group(),
                             .device = request.device(),
                             .accessed = operation.now,
                             .modified = operation.now,
                             .changed = operation.now}};
  if (inode.attributes.is_directory()) {
    inode.attributes.mode |= parent.mode & S_ISGID;
    inode.striping = directory.striping;
  } else if (inode.attributes.is_file()) {
    inode.striping = TRY(file_striping(operation, directory.striping));
  } else if (inode.attributes.is_symlink()) {
    inode.form = FileForm::kBytes;
    inode.bytes = request.target();
    inode.attributes.size = inode.bytes.size();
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

Status create(Operation& operation, const wire::Create& request, wire::Create::Reply& reply) {
  if (!is_known_kind(request.mode())) return fail(EINVAL);
  if (request.target().size() > kLongestTargetBytes) return fail(ENAMETOOLONG);
  const Name name = from_wire(request.name());
  const bool named = !name.name.empty() || !S_ISREG(request.mode());
  Inode directory = TRY(named ? operation.directory_of(name, kChanging)
                              : operation.inode(name.directory, kReading));
  if (named) TRY(operation.require_absent(name));
  TRY(require_metadata_room(operation.transaction));

  Inode inode = TRY(new_inode(operation, request, directory));
  const auto extended =
      TRY(inherit_permissions(operation, directory, request.umask(), inode.attributes));
  if (named) {
    TRY(operation.tree.create(inode, directory, name.name));
    TRY(operation.save_directory(directory));
  } else {
    TRY(operation.tree.create_hidden(inode));
    TRY(operation.orphan(inode));
  }
  if (!extended.empty()) {
    TRY(operation.set_extended(inode, extended));
    TRY(operation.tree.save(inode));
  }
  const Portion portion = inode.attributes.is_file() ? kWritingAll : Portion();
  operation.grant(inode, named ? &name : nullptr, portion).set_is_new(true);
  reply.set_inode(raw(inode.number()));
  return {};
}

}  // namespace

Result<wire::Create::Reply> serve(Call& call, const wire::Create& request) {
  return Operation::run(call, request, create);
}

}  // namespace sanfs::mds
