#include <linux/fs.h>
#include <sys/statvfs.h>

#include "client/fuse/requests.h"
#include "common/format/records.h"

namespace sanfs::client {
namespace {

Status reply_entry(fuse_req_t request, Context& context, const fuse_entry_param& entry) {
  if (fuse_reply_entry(request, &entry) != 0) context.caches.forget(entry.ino, 1);
  return {};
}

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char* text) {
  serve(request, [=, name = std::string(text)](Context& context) -> Status {
    Inode& directory = context.caches.inode(parent);
    const Pin found = TRY(context.session.names.lookup(directory, name));
    return reply_entry(request, context, context.caches.give(directory, name, *found));
  });
}

void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t count) {
  context_of(request).caches.forget(number, count);
  fuse_reply_none(request);
}

void on_getattr(fuse_req_t request, fuse_ino_t number, fuse_file_info* /*file*/) {
  serve(request, [=](Context& context) -> Status {
    Inode& inode = context.caches.inode(number);
    TRY(context.caches.refresh(inode));
    const struct stat status = stat_of(inode);
    fuse_reply_attr(request, &status, context.caches.attribute_timeout(inode));
    return {};
  });
}

AttributeChanges changes_of(const struct stat& wanted, int fields, Timestamp now) {
  const auto has = [&](int field) { return (fields & field) != 0; };
  const auto time = [&](const timespec& given, int now_field) {
    return has(now_field) ? now : Timestamp{given.tv_sec, static_cast<uint32_t>(given.tv_nsec)};
  };
  AttributeChanges changes;
  if (has(FUSE_SET_ATTR_MODE)) changes.mode = wanted.st_mode;
  if (has(FUSE_SET_ATTR_UID)) changes.user = wanted.st_uid;
  if (has(FUSE_SET_ATTR_GID)) changes.group = wanted.st_gid;
  if (has(FUSE_SET_ATTR_ATIME)) changes.accessed = time(wanted.st_atim, FUSE_SET_ATTR_ATIME_NOW);
  if (has(FUSE_SET_ATTR_MTIME)) changes.modified = time(wanted.st_mtim, FUSE_SET_ATTR_MTIME_NOW);
  return changes;
}

void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat* attributes, int fields,
                fuse_file_info* /*file*/) {
  serve(request, [=, wanted = *attributes](Context& context) -> Status {
    constexpr int kResizing = FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_MTIME | FUSE_SET_ATTR_MTIME_NOW;
    Namespace& names = context.session.names;
    Inode& inode = context.caches.inode(number);
    if ((fields & FUSE_SET_ATTR_SIZE) != 0) TRY(names.resize(inode, wanted.st_size));
    if (fields != FUSE_SET_ATTR_SIZE && fields != kResizing) {
      const Timestamp now = context.session.path.loop.wall_time();
      TRY(names.change_attributes(inode, changes_of(wanted, fields, now)));
    }
    // The kernel would take these even after an invalidation that overtook them.
    const struct stat status = stat_of(inode);
    fuse_reply_attr(request, &status, 0);
    return {};
  });
}

// As in `on_setattr`, the attributes are not for keeping.
Status reply_new_name(fuse_req_t request, Context& context, Inode& directory,
                      const std::string& name, Inode& inode) {
  fuse_entry_param entry = context.caches.give(directory, name, inode);
  entry.attr_timeout = 0;
  return reply_entry(request, context, entry);
}

void make(fuse_req_t request, fuse_ino_t parent, const char* text, NewInode inode) {
  serve(request,
        [=, name = std::string(text), inode = std::move(inode)](Context& context) -> Status {
          Inode& directory = context.caches.inode(parent);
          const Pin made = TRY(context.session.names.create(directory, name, inode));
          return reply_new_name(request, context, directory, name, *made);
        });
}

void on_mknod(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode, dev_t device) {
  NewInode inode = new_inode(request, mode);
  inode.device = device;
  make(request, parent, name, std::move(inode));
}

void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode) {
  make(request, parent, name, new_inode(request, S_IFDIR | mode));
}

void on_symlink(fuse_req_t request, const char* target, fuse_ino_t parent, const char* name) {
  NewInode inode = new_inode(request, S_IFLNK | ACCESSPERMS);
  inode.target = target;
  make(request, parent, name, std::move(inode));
}

void on_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t parent, const char* text) {
  serve(request, [=, name = std::string(text)](Context& context) -> Status {
    Inode& inode = context.caches.inode(number);
    Inode& directory = context.caches.inode(parent);
    TRY(context.session.names.link(inode, directory, name));
    return reply_new_name(request, context, directory, name, inode);
  });
}

template <bool kIsDirectory>
void on_remove(fuse_req_t request, fuse_ino_t parent, const char* text) {
  serve(request, [=, name = std::string(text)](Context& context) {
    Inode& directory = context.caches.inode(parent);
    return reply_done(request, context.session.names.remove(directory, name, kIsDirectory));
  });
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char* name, fuse_ino_t new_parent,
               const char* new_name, unsigned flags) {
  const Name from{InodeNumber{parent}, name};
  const Name to{InodeNumber{new_parent}, new_name};
  serve(request, [=](Context& context) -> Status {
    if ((flags & ~RENAME_NOREPLACE) != 0) return fail(EINVAL);
    return reply_done(request, context.session.names.rename(from, to, flags == RENAME_NOREPLACE));
  });
}

void on_readlink(fuse_req_t request, fuse_ino_t number) {
  serve(request, [=](Context& context) -> Status {
    const std::string target = TRY(context.session.names.read_link(context.caches.inode(number)));
    fuse_reply_readlink(request, target.c_str());
    return {};
  });
}

// An entry comes with its inode only if that is cached, so a listing never recalls a writer.
void on_readdirplus(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    fuse_file_info* /*file*/) {
  serve(request, [=](Context& context) -> Status {
    Inode& directory = context.caches.inode(number);
    std::vector<char> reply(size);
    size_t used = 0;
    std::vector<fuse_ino_t> given;
    TRY(context.session.names.list(directory, offset, [&](const DirectoryEntry& listed) {
      const char* name = listed.name.c_str();
      if (used + fuse_add_direntry_plus(request, nullptr, 0, name, nullptr, 0) > size) return false;
      fuse_entry_param entry{};
      entry.attr.st_ino = raw(listed.inode);
      entry.attr.st_mode = listed.mode;
      Inode* inode = context.session.inodes.find({directory.number, listed.name});
      if (inode != nullptr && inode->holds(Lease::kShared)) {
        entry = context.caches.give(directory, listed.name, *inode);
        given.push_back(entry.ino);
      }
      used += fuse_add_direntry_plus(request, &reply[used], size - used, name, &entry,
                                     static_cast<off_t>(listed.cookie));
      return true;
    }));
    if (fuse_reply_buf(request, reply.data(), used) != 0) {
      for (const fuse_ino_t inode : given) context.caches.forget(inode, 1);
    }
    return {};
  });
}

void on_fsyncdir(fuse_req_t request, fuse_ino_t number, int /*data_only*/,
                 fuse_file_info* /*file*/) {
  serve(request, [=](Context& context) {
    Inode& directory = context.caches.inode(number);
    return reply_done(request, context.session.write_behind.commit(directory, true));
  });
}

// Space that clients hold in reserve counts as free, since it is recalled before anyone runs out.
void on_statfs(fuse_req_t request, fuse_ino_t /*number*/) {
  serve(request, [=](Context& context) -> Status {
    const auto usage = TRY(context.session.path.server.call(wire::GetUsage()));
    struct statvfs status{};
    status.f_bsize = status.f_frsize = kBlockBytes;
    status.f_blocks = usage.total_blocks();
    status.f_bfree = status.f_bavail = usage.free_blocks() + usage.reserved_blocks();
    status.f_files = usage.inodes() + usage.free_inodes();
    status.f_ffree = status.f_favail = usage.free_inodes();
    status.f_namemax = kLongestNameBytes;
    fuse_reply_statfs(request, &status);
    return {};
  });
}

}  // namespace

void add_name_requests(fuse_lowlevel_ops& table) {
  table.lookup = on_lookup;
  table.forget = on_forget;
  table.getattr = on_getattr;
  table.setattr = on_setattr;
  table.mknod = on_mknod;
  table.mkdir = on_mkdir;
  table.symlink = on_symlink;
  table.link = on_link;
  table.unlink = on_remove<false>;
  table.rmdir = on_remove<true>;
  table.rename = on_rename;
  table.readlink = on_readlink;
  table.readdirplus = on_readdirplus;
  table.fsyncdir = on_fsyncdir;
  table.statfs = on_statfs;
}

}  // namespace sanfs::client
