#include "client/core/namespace.h"

#include "common/format/records.h"

namespace sanfs::client {
namespace {

// No name's cookie is this low.
constexpr uint64_t kDotCookie = 1;
constexpr uint64_t kDotDotCookie = 2;

bool covers(const DirectoryCache::Page& page, uint64_t after) {
  return page.after <= after &&
         (page.listing.last() || after < page.listing.entries().rbegin()->cookie());
}

}  // namespace

Result<Pin> Namespace::lookup(Inode& directory, const std::string& name) {
  if (name.size() > kLongestNameBytes) return fail(ENAMETOOLONG);
  const Name key{directory.number, name};
  Inode* cached = inodes_.find(key);
  if (cached != nullptr && cached->holds(Lease::kShared)) return inodes_.pin(*cached);
  if (inodes_.is_absent(directory, name)) return fail(ENOENT);
  wire::Lookup request;
  to_wire(key, request.mutable_name());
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
  const InodeNumber created{TRY(server_.call(request)).inode()};
  drop_listing(directory.number);
  return inodes_.pin_described(created);
}

Status Namespace::link(Inode& inode, Inode& directory, const std::string& name) {
  wire::Link request;
  request.set_inode(raw(inode.number));
  to_wire(Name{directory.number, name}, request.mutable_name());
  TRY(server_.call(request));
  drop_listing(directory.number);
  return {};
}

Status Namespace::remove(Inode& directory, const std::string& name, bool is_directory) {
  wire::Remove request;
  to_wire(Name{directory.number, name}, request.mutable_name());
  request.set_directory(is_directory);
  TRY(server_.call(request));
  drop_listing(directory.number);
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
  const Inode* target = inodes_.find(to.directory);
  Inode* source = inodes_.find(from);
  if (source != nullptr && source->data &&
      (target == nullptr || !inodes_.is_absent(*target, to.name))) {
    TRY(commit_replacement(*source));
  }
  wire::Rename request;
  to_wire(from, request.mutable_from());
  to_wire(to, request.mutable_to());
  request.set_manner(manner);
  TRY(server_.call(request));
  for (const Name* name : {&from, &to}) {
    drop_listing(name->directory);
    if (const Inode* moved = inodes_.find(*name)) drop_listing(moved->number);  // For its "..".
  }
  return {};
}

Result<std::string> Namespace::read_link(Inode& inode) {
  wire::ReadLink request;
  request.set_inode(raw(inode.number));
  return TRY(server_.call(request)).target();
}

void Namespace::drop_listing(InodeNumber directory) {
  const Inode* inode = inodes_.find(directory);
  if (inode != nullptr && inode->directory) inode->directory->last_page.reset();
}

Result<std::shared_ptr<const DirectoryCache::Page>> Namespace::page_after(Inode& directory,
                                                                          uint64_t after) {
  const auto cache = [&] {
    return directory.holds(Lease::kShared) ? directory.directory.get() : nullptr;
  };
  if (cache() != nullptr && cache()->last_page && covers(*cache()->last_page, after)) {
    return cache()->last_page;
  }
  wire::ReadDirectory request;
  request.set_directory(raw(directory.number));
  request.set_after(after);
  auto page = std::make_shared<const DirectoryCache::Page>(after, TRY(server_.call(request)));
  if (cache() != nullptr) cache()->last_page = page;
  return page;
}

Status Namespace::list(Inode& directory, uint64_t after,
                       absl::FunctionRef<bool(const DirectoryEntry&)> visit) {
  const auto page = TRY(page_after(directory, after));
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
