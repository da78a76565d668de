#include "client/fuse/kernel_caches.h"

#include "common/format/records.h"

namespace sanfs::client {
namespace {

constexpr Duration kTimeout = 1s;
constexpr double kTimeoutSeconds = std::chrono::duration<double>(kTimeout).count();

// The kernel starts a timeout when the caller's thread takes our reply, not when we send it.
constexpr Duration kTimeoutSlack = 250ms;

// Names in a directory that another client changed this recently are not given to the kernel to
// keep, since they would often have to be outwaited.
constexpr Duration kContendedTime = 2s;

constexpr blksize_t kPreferredIoBytes = 128 * kKiB;
constexpr uint64_t kStatBlockBytes = 512;

timespec to_timespec(Timestamp time) { return {time.seconds, time.nanoseconds}; }

}  // namespace

struct stat stat_of(const Inode& inode) {
  const Attributes attributes = inode.attributes();
  struct stat status{};
  status.st_ino = raw(inode.number);
  status.st_mode = attributes.mode;
  status.st_nlink = attributes.link_count;
  status.st_uid = attributes.user;
  status.st_gid = attributes.group;
  status.st_rdev = attributes.device;
  status.st_size = static_cast<off_t>(attributes.is_directory() ? kBlockBytes : attributes.size);
  status.st_blksize = kPreferredIoBytes;
  status.st_blocks = static_cast<blkcnt_t>(attributes.blocks * (kBlockBytes / kStatBlockBytes));
  status.st_atim = to_timespec(attributes.accessed);
  status.st_mtim = to_timespec(attributes.modified);
  status.st_ctim = to_timespec(attributes.changed);
  return status;
}

KernelCaches::KernelCaches(UringLoop& loop, Session& session, fuse_session* kernel)
    : loop_(loop),
      session_(session),
      kernel_(kernel),
      attribute_thread_(loop),
      name_thread_(loop),
      page_thread_(loop),
      notifications_(loop) {
  static_assert(raw(kRootInode) == FUSE_ROOT_ID);
  known_[FUSE_ROOT_ID] = {.pin = session.inodes.pin(session.root()), .lookups = 1};
}

fuse_entry_param KernelCaches::give(Inode& directory, const std::string& name, Inode& inode) {
  Known& known = known_[raw(inode.number)];
  if (known.lookups++ == 0) known.pin = session_.inodes.pin(inode);
  const Instant now = loop_.now();
  const bool keeps_name = inode.holds(Lease::kNamed) &&
                          directory.recalled_at < now - kContendedTime &&
                          session_.inodes.find({directory.number, name}) == &inode;
  if (keeps_name) known.names_expire = now + kTimeout + kTimeoutSlack;
  return {.ino = raw(inode.number),
          .attr = stat_of(inode),
          .attr_timeout = attribute_timeout(inode),
          .entry_timeout = keeps_name ? kTimeoutSeconds : 0};
}

void KernelCaches::forget(fuse_ino_t number, uint64_t count) {
  const auto known = known_.find(number);
  if (known == known_.end()) return;
  known->second.lookups -= std::min(count, known->second.lookups);
  if (known->second.lookups == 0) known_.erase(known);
}

double KernelCaches::attribute_timeout(const Inode& inode) const {
  return inode.holds(Lease::kShared) && !sweeping_.contains(raw(inode.number)) ? kTimeoutSeconds
                                                                               : 0;
}

Status KernelCaches::refresh(Inode& inode) {
  const auto swept = [&] { return !sweeping_.contains(raw(inode.number)); };
  do {
    notified_.wait(swept);
    TRY(session_.names.attributes(inode));
  } while (!swept());
  return {};
}

void KernelCaches::invalidate(const Inode& inode, Lease keep) {
  const fuse_ino_t number = raw(inode.number);
  const auto known = known_.find(number);
  if (known == known_.end()) return;
  const Instant names_expire = known->second.names_expire;
  if (known->second.may_have_pages) sweep_pages(number);
  drop_attributes(number);
  if (keep < Lease::kNamed) drop_names(inode.names, names_expire);
}

// Between our reply to a first lookup and its arrival, the kernel does not know the inode yet.
void KernelCaches::drop_attributes(fuse_ino_t number) {
  const auto drop = [&] { return fuse_lowlevel_notify_inval_inode(kernel_, number, -1, 0); };
  while (mounted_ && known_.contains(number) && attribute_thread_.run(drop) == -ENOENT) {
    loop_.sleep(100us);
  }
}

void KernelCaches::sweep_pages(fuse_ino_t number) {
  sweeping_.insert(number);
  notifications_.spawn([this, number] {
    page_thread_.run([&] { return fuse_lowlevel_notify_inval_inode(kernel_, number, 0, 0); });
    sweeping_.erase(sweeping_.find(number));
    notified_.notify_all();
  });
}

// An expired name is dropped too, or the kernel would keep a removed file's inode, and its space.
void KernelCaches::drop_names(std::vector<Name> names, Instant expiry) {
  const auto dropped = std::make_shared<bool>(false);
  notifications_.spawn([this, dropped, names = std::move(names)] {
    for (const Name& name : names) {
      name_thread_.run([&] {
        return fuse_lowlevel_notify_inval_entry(kernel_, raw(name.directory), name.name.c_str(),
                                                name.name.size());
      });
    }
    *dropped = true;
    notified_.notify_all();
  });
  notified_.wait_for(loop_, expiry - loop_.now(), [&] { return *dropped; });
}

}  // namespace sanfs::client
