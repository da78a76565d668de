#include "client/core/delegation.h"

#include "common/format/records.h"
#include "common/protocol/changes.h"

namespace sanfs::client {
namespace {

bool is_ours(const Inode* inode, Lease lease) {
  return inode != nullptr && inode->holds(lease) && inode->changes_at_server == 0;
}

bool can_change_names_in(const Inode& directory) {
  return is_ours(&directory, Lease::kExclusive) && directory.directory &&
         directory.reported.link_count > 0;
}

bool can_unlink(const Inode* victim, bool as_directory) {
  return is_ours(victim, Lease::kSole) && victim->reported.is_directory() == as_directory &&
         victim->entry_count == 0;
}

}  // namespace

bool Delegation::is_open() {
  log_.make_room();
  return path_.server.await_lease() && !closed_;
}

wire::Change& Delegation::begin_change() {
  now_ = path_.loop.wall_time();
  return log_.add_change(now_);
}

// From now on the server's word on the times is ignored, until it has caught up.
void Delegation::touch(Inode& inode) {
  inode.reported.modified = inode.attributes().modified;
  inode.reported.changed = now_;
  inode.active_at = path_.loop.now();
  inode.last_logged = log_.last_number();
}

void Delegation::count_entry(Inode& directory, const Inode& child, int change) {
  touch(directory);
  directory.reported.modified = now_;
  directory.entry_count += change;
  if (child.reported.is_directory()) directory.reported.link_count += change;
}

void Delegation::unlink(Inode& directory, const Name& name, Inode& victim) {
  const Pin last_use = inodes_.pin(victim);
  touch(victim);
  uint32_t& links = victim.reported.link_count;
  links = victim.reported.is_directory() ? 0 : links - 1;
  victim.is_private = links == 0;
  count_entry(directory, victim, -1);
  inodes_.note_absent(name);
}

Pin Delegation::create(Inode& directory, wire::Create& request) {
  // Asked twice, since the directory may change during a wait.
  const auto owners = [&] { return Owners::of(new_attributes(request, directory.reported, {})); };
  if (!can_change_names_in(directory) || !path_.quotas.provide(owners(), {.files = 1}) ||
      !is_open())
    return {};
  const Name name = from_wire(request.name());
  // A default ACL is for the server to apply, and a long target takes more room than a credit buys.
  if (!can_change_names_in(directory) || !check_name(name.name) ||
      !inodes_.is_absent(directory, name.name) || directory.reported.extended_bytes > 0 ||
      request.target().size() > kLongestNameBytes) {
    return {};
  }
  const auto number = log_.take_credit();
  if (!number || !path_.quotas.try_pay(owners(), {.files = 1})) return {};
  request.set_number(raw(*number));
  request.set_ag_count(path_.ags.count());
  wire::Change& change = begin_change();
  Attributes attributes = new_attributes(request, directory.reported, now_);
  if (!attributes.is_symlink()) attributes.mode &= ~(request.umask() & ACCESSPERMS);
  Striping striping = directory.directory->striping;
  if (attributes.is_file()) striping = striping.for_new_file(*number, request.ag_count());
  change.mutable_create()->Swap(&request);

  Pin made = inodes_.add_new(*number, attributes, striping, name);
  touch(*made);
  count_entry(directory, *made, +1);
  return made;
}

bool Delegation::remove(Inode& directory, wire::Remove& request) {
  if (!is_open()) return false;
  const Name name = from_wire(request.name());
  Inode* victim = inodes_.find(name);
  if (!can_change_names_in(directory) || !can_unlink(victim, request.directory())) return false;
  begin_change().mutable_remove()->Swap(&request);
  unlink(directory, name, *victim);
  return true;
}

bool Delegation::rename(Inode& source, Inode& target, wire::Rename& request) {
  if (!is_open()) return false;
  const Name from = from_wire(request.from());
  const Name to = from_wire(request.to());
  Inode* moved = inodes_.find(from);
  Inode* victim = inodes_.find(to);
  if (!can_change_names_in(source) || !can_change_names_in(target) ||
      !is_ours(moved, Lease::kSole) || !check_name(to.name) || moved == victim) {
    return false;
  }
  // Only the server can tell that a directory's new parent is not inside it.
  const bool is_directory = moved->reported.is_directory();
  const bool has_place = victim == nullptr ? inodes_.is_absent(target, to.name)
                                           : request.manner() == wire::Rename::REPLACE &&
                                                 can_unlink(victim, is_directory);
  if (!has_place || request.manner() == wire::Rename::EXCHANGE ||
      (&source != &target &&
       (is_directory || !require_same_tree(moved->number, moved->reported, target.reported))) ||
      !log_.take_credit()) {
    return false;
  }
  begin_change().mutable_rename()->Swap(&request);
  if (victim != nullptr) unlink(target, to, *victim);
  touch(*moved);
  count_entry(source, *moved, -1);
  count_entry(target, *moved, +1);
  inodes_.note_absent(from);
  inodes_.bind(to, *moved);
  return true;
}

bool Delegation::moves_into_quota(const Inode& inode, const wire::SetAttributes& request) const {
  const auto enters = [&](AccountKind kind, uint32_t id, uint32_t old_id) {
    return (id != old_id || !inode.knows_permissions()) &&
           path_.quotas.is_limited(Account{kind, id});
  };
  return (request.has_user() && enters(AccountKind::kUser, request.user(), inode.reported.user)) ||
         (request.has_group() &&
          enters(AccountKind::kGroup, request.group(), inode.reported.group));
}

bool Delegation::set_attributes(Inode& inode, wire::SetAttributes& request) {
  if (!is_open()) return false;
  const bool may_change_acl = request.has_mode() && inode.reported.extended_bytes > 0;
  if (!is_ours(&inode, Lease::kExclusive) || may_change_acl || moves_into_quota(inode, request))
    return false;
  wire::Change& change = begin_change();
  touch(inode);
  change_attributes(inode.reported, request, now_);
  change.mutable_set_attributes()->Swap(&request);
  return true;
}

}  // namespace sanfs::client
