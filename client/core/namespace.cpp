#include "client/core/namespace.h"

#include <absl/cleanup/cleanup.h>

#include "common/format/records.h"

namespace sanfs::client {
namespace {

// No name's cookie is this low.
constexpr uint64_t kDotCookie = 1;
constexpr uint64_t kDotDotCookie = 2;

}  // namespace

Result<Pin> Namespace::lookup(Inode& directory, const std::string& name) {
  if (name.size() > kLongestNameBytes) return fail(ENAMETOOLONG);
  const Name key{directory.number, name};
  ++totals_.lookups;
  for (const bool may_fetch : {true, false}) {
    TRY(server_.await_lease());
    Inode* cached = inodes_.find(key);
    if (cached != nullptr && cached->holds(Lease::kShared)) return inodes_.pin(*cached);
    if (inodes_.is_absent(directory, name)) return fail(ENOENT);
    if (may_fetch) ++totals_.missed_lookups;
    if (!may_fetch || !listings_.fetch_for_lookups(directory)) break;
  }
  directory.active_at = loop_.now();
  Pin found = TRY(lookup_at_server(key));
  if (!listings_.fetch_successors(directory, found->number)) return found;
  if (inodes_.find(key) == &*found && found->holds(Lease::kShared)) return found;
  return lookup_at_server(key);
}

Result<Pin> Namespace::lookup_at_server(const Name& name) {
  wire::Lookup request;
  to_wire(name, request.mutable_name());
  if (listings_.is_removing()) {
    request.set_for_removal(true);
    if (TRY(server_.call(request)).inode() == 0) return fail(ENOENT);
    Inode* offered = inodes_.find(name);
    if (offered != nullptr && offered->holds(Lease::kShared)) return inodes_.pin(*offered);
    request.set_for_removal(false);
  }
  const uint64_t found = TRY(server_.call(request)).inode();
  if (found == 0) return fail(ENOENT);
  return inodes_.pin_described(InodeNumber{found});
}

Result<Pin> Namespace::create(Inode& directory, const std::string& name, const NewInode& inode) {
  wire::Create request;
  to_wire(Name{directory.number, name}, request.mutable_name());
  request.set_mode(inode.mode);
  request.set_user(inode.user);
  request.set_group(inode.group);
  request.set_umask(inode.umask);
  request.set_device(inode.device);
  request.set_target(inode.target);
  const absl::Cleanup changed = [&] { Listings::drop_page(&directory); };
  if (Pin made = delegation_.create(directory, request)) return made;
  const AtServer at_server(directory);
  return inodes_.pin_described(InodeNumber{TRY(server_.call(request)).inode()});
}

Status Namespace::link(Inode& inode, Inode& directory, const std::string& name) {
  wire::Link request;
  request.set_inode(raw(inode.number));
  to_wire(Name{directory.number, name}, request.mutable_name());
  const std::array<AtServer, 2> at_server{AtServer(inode), AtServer(directory)};
  TRY(server_.call(request));
  Listings::drop_page(&directory);
  return {};
}

Status Namespace::remove(Inode& directory, const std::string& name, bool is_directory) {
  wire::Remove request;
  to_wire(Name{directory.number, name}, request.mutable_name());
  request.set_directory(is_directory);
  const absl::Cleanup changed = [&] {
    Listings::drop_page(&directory);
    listings_.note_removal(directory);
  };
  if (delegation_.remove(directory, request)) return {};
  const Inode* victim = inodes_.find({directory.number, name});
  if (victim != nullptr && victim->holding.lease < Lease::kSole && listings_.is_removing() &&
      listings_.fetch_successors(directory, victim->number) &&
      delegation_.remove(directory, request)) {
    return {};
  }
  if (listings_.fetch_for_removals(directory) && delegation_.remove(directory, request)) return {};
  const AtServer at_server(directory);
  TRY(server_.call(request));
  return {};
}

// Programs replace a file by renaming without an fsync, and expect a crash to leave one or the
// other.
Status Namespace::commit_replacement(Inode& file) {
  const Pin pin = inodes_.pin(file);
  TRY(write_behind_.commit(file, false));
  FileData::Losses& losses = file.data->losses();
  if (std::exchange(losses.reported, losses.count) != losses.count) return fail(losses.last);
  return {};
}

Status Namespace::rename(const Name& from, const Name& to, wire::Rename::Manner manner) {
  const Pin source = TRY(inodes_.pin_described(from.directory));
  const Pin target = TRY(inodes_.pin_described(to.directory));
  Inode* moved = inodes_.find(from);
  if (moved != nullptr && moved->data && !inodes_.is_absent(*target, to.name)) {
    TRY(commit_replacement(*moved));
  }
  wire::Rename request;
  to_wire(from, request.mutable_from());
  to_wire(to, request.mutable_to());
  request.set_manner(manner);
  if (!delegation_.rename(*source, *target, request)) {
    const std::array<AtServer, 2> at_server{AtServer(*source), AtServer(*target)};
    TRY(server_.call(request));
  }
  // A directory's listing includes its "..".
  for (Inode* changed : {&*source, &*target, inodes_.find(from), inodes_.find(to)}) {
    Listings::drop_page(changed);
  }
  return {};
}

Result<std::string> Namespace::read_link(Inode& inode) {
  wire::ReadLink request;
  request.set_inode(raw(inode.number));
  return TRY(server_.call(request)).target();
}

Status Namespace::list(Inode& directory, uint64_t after,
                       absl::FunctionRef<bool(const DirectoryEntry&)> visit) {
  TRY(server_.await_lease());
  const auto page = TRY(listings_.page_after(directory, after));
  const InodeNumber parent{page->listing.parent()};
  if (after < kDotCookie && !visit({".", directory.number, S_IFDIR, kDotCookie})) return {};
  if (after < kDotDotCookie && !visit({"..", parent, S_IFDIR, kDotDotCookie})) return {};
  for (const wire::ReadDirectory::Entry& entry : page->listing.entries()) {
    if (entry.cookie() <= after) continue;
    if (!visit({entry.name(), InodeNumber{entry.inode()}, entry.mode(), entry.cookie()})) break;
  }
  return {};
}

}  // namespace sanfs::client
