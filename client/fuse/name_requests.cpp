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
  Context& context = context_of(request);
  if (context.waiters.is_using(number)) {
    context.requests.spawn([=, &context] {
      context.waiters.outlast(number);
      context.caches.forget(number, count);
    });
  } else {
    context.caches.forget(number, count);
  }
  fuse_reply_none(request);
}

void make(fuse_req_t request, fuse_ino_t parent, const char* text, NewInode inode) {
  serve(
      request, [=, name = std::string(text), inode = std::move(inode)](Context& context) -> Status {
        Inode& directory = context.caches.inode(parent);
        const Pin made = TRY(context.session.names.create(directory, name, inode));
        return reply_entry(request, context, context.caches.give_new_name(directory, name, *made));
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
  serve(
      request,
      [=, name = std::string(text)](Context& context) -> Status {
        Inode& inode = context.caches.inode(number);
        Inode& directory = context.caches.inode(parent);
        TRY(context.session.names.link(inode, directory, name));
        return reply_entry(request, context, context.caches.give_new_name(directory, name, inode));
      },
      number);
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
  KernelCaches& caches = context_of(request).caches;
  const Name from{caches.inode(parent).number, name};
  const Name to{caches.inode(new_parent).number, new_name};
  static_assert(wire::Rename::NO_REPLACE == RENAME_NOREPLACE &&
                wire::Rename::EXCHANGE == RENAME_EXCHANGE);
  serve(request, [=](Context& context) -> Status {
    if (flags > RENAME_EXCHANGE) return fail(EINVAL);
    return reply_done(
        request, context.session.names.rename(from, to, static_cast<wire::Rename::Manner>(flags)));
  });
}

void on_readlink(fuse_req_t request, fuse_ino_t number) {
  serve(request, [=](Context& context) -> Status {
    Inode& link = context.caches.inode(number);
    const std::string target = TRY(context.session.names.read_link(link));
    context.session.access_times.note_read(link);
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
    context.session.access_times.note_read(directory);
    if (fuse_reply_buf(request, reply.data(), used) != 0) {
      for (const fuse_ino_t inode : given) context.caches.forget(inode, 1);
    }
    return {};
  });
}

// The kernel does not pass on syncfs, so this stands in for it.
void on_fsyncdir(fuse_req_t request, fuse_ino_t /*number*/, int /*data_only*/,
                 fuse_file_info* /*file*/) {
  serve(request, [=](Context& context) {
    return reply_done(request, context.session.write_behind.sync_all());
  });
}

// Space that clients hold in reserve counts as free, since it is recalled before anyone runs out.
// Within a quota tree, its limits stand for the filesystem's.
void apply_quota(const wire::Quota& quota, struct statvfs& status) {
  const Amount limit = from_wire(quota.limit());
  const Amount left = limit - from_wire(quota.used());
  if (limit.blocks != kNoLimit) {
    status.f_blocks = limit.blocks;
    status.f_bfree = left.blocks;
    status.f_bavail = std::min(status.f_bavail, left.blocks);
  }
  if (limit.files != kNoLimit) {
    status.f_files = limit.files;
    status.f_ffree = left.files;
    status.f_favail = std::min(status.f_favail, left.files);
  }
}

void on_statfs(fuse_req_t request, fuse_ino_t number) {
  serve(request, [=](Context& context) -> Status {
    wire::GetUsage question;
    question.set_quota_tree(
        raw(TRY(context.session.properties.attributes(context.caches.inode(number))).quota_tree));
    const auto usage = TRY(context.session.path.server.call(question));
    struct statvfs status{};
    status.f_bsize = status.f_frsize = kBlockBytes;
    status.f_blocks = usage.total_blocks();
    status.f_bfree = status.f_bavail = usage.free_blocks() + usage.reserved_blocks();
    status.f_files = usage.inodes() + usage.free_inodes();
    status.f_ffree = status.f_favail = usage.free_inodes();
    status.f_namemax = kLongestNameBytes;
    if (usage.has_quota()) apply_quota(usage.quota(), status);
    fuse_reply_statfs(request, &status);
    return {};
  });
}

}  // namespace

void add_name_requests(fuse_lowlevel_ops& table) {
  table.lookup = on_lookup;
  table.forget = on_forget;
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
