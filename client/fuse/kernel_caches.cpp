#include "client/fuse/kernel_caches.h"

#include "client/fuse/handshake.h"
#include "common/format/records.h"

namespace sanfs::client {
namespace {

constexpr Duration kTimeout = 1s;
constexpr double kTimeoutSeconds = std::chrono::duration<double>(kTimeout).count();

// The kernel starts a timeout when the caller's thread takes our reply, not when we send it.
constexpr Duration kTimeoutSlack = 250ms;

// Names in a directory that others have changed twice in this time are not given to the kernel to
// keep, since they would often have to be outwaited.
constexpr Duration kContendedTime = 2s;

constexpr size_t kPruningInterval = 128;

constexpr blksize_t kPreferredIoBytes = 128 * kKiB;
constexpr uint64_t kStatBlockBytes = 512;

timespec to_timespec(Timestamp time) { return {time.seconds, time.nanoseconds}; }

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

}  // namespace

KernelCaches::KernelCaches(HostLoop& loop, Session& session, Inode& top, RequestPump& pump,
                           fuse_session* kernel, size_t threads)
    : session_(session),
      top_(top.number),
      pump_(pump),
      name_thread_(loop),
      notifier_(loop, kernel, threads) {
  known_[FUSE_ROOT_ID] = {.pin = session.inodes.pin(top),
                          .lookups = 1,
                          .place = by_age_.insert(by_age_.end(), FUSE_ROOT_ID)};
}

// The kernel fixes the id of what is mounted, so that and the root swap numbers.
InodeNumber KernelCaches::number_of(fuse_ino_t id) const {
  return id == FUSE_ROOT_ID ? top_ : InodeNumber{id};
}

fuse_ino_t KernelCaches::id_of(InodeNumber number) const {
  static_assert(raw(kRootInode) == FUSE_ROOT_ID);
  if (number == top_) return FUSE_ROOT_ID;
  return raw(number == kRootInode ? top_ : number);
}

KernelPages& KernelCaches::pages(const Inode& file) {
  auto& pages = known_.at(id_of(file.number)).pages;
  if (!pages) pages = std::make_shared<KernelPages>(notifier_, id_of(file.number));
  return *pages;
}

fuse_entry_param KernelCaches::give(Inode& directory, const std::string& name, Inode& inode) {
  Known& known = known_[id_of(inode.number)];
  if (known.lookups++ == 0) {
    known.pin = session_.inodes.pin(inode);
    known.place = by_age_.insert(by_age_.end(), id_of(inode.number));
    if (++given_since_pruning_ == kPruningInterval) keep_within_capacity();
  }
  by_age_.splice(by_age_.end(), by_age_, known.place);
  const Instant now = notifier_.loop.now();
  const bool keeps_name = inode.holds(Lease::kNamed) && directory.holds(Lease::kShared) &&
                          !directory.was_recalled(2, now - kContendedTime) &&
                          session_.inodes.find({directory.number, name}) == &inode;
  if (keeps_name) known.names_expire = now + kTimeout + kTimeoutSlack;
  return {.ino = id_of(inode.number),
          .attr = describe(inode),
          .attr_timeout = attribute_timeout(inode),
          .entry_timeout = keeps_name ? kTimeoutSeconds : 0};
}

// The kernel takes these replies even after an invalidation that has overtaken them, which cannot
// happen to an inode that it does not have yet.
fuse_entry_param KernelCaches::give_new_name(Inode& directory, const std::string& name,
                                             Inode& inode) {
  const bool is_known = known_.contains(id_of(inode.number));
  fuse_entry_param entry = give(directory, name, inode);
  if (is_known) entry.attr_timeout = 0;
  return entry;
}

struct stat KernelCaches::describe(const Inode& inode) {
  const struct stat status = stat_of(inode);
  known_.at(id_of(inode.number)).unleased_size =
      inode.holds(Lease::kShared) ? std::nullopt : std::optional<uint64_t>(status.st_size);
  return status;
}

double KernelCaches::attribute_timeout(const Inode& inode) {
  return inode.holds(Lease::kShared) ? kTimeoutSeconds : 0;
}

void KernelCaches::forget(fuse_ino_t id, uint64_t count) {
  const auto known = known_.find(id);
  if (known == known_.end()) return;
  known->second.lookups -= std::min(count, known->second.lookups);
  if (known->second.lookups > 0) return;
  by_age_.erase(known->second.place);
  known_.erase(known);
}

// What the kernel remembers we must, and left to itself it forgets only when memory runs short. It
// passes over what is in use, so it is asked for more than it has been given.
void KernelCaches::keep_within_capacity() {
  given_since_pruning_ = 0;
  if (known_.size() >= session_.inodes.capacity - (session_.inodes.capacity / 8)) prune_oldest();
}

void KernelCaches::shed(size_t keep) {
  for (; keep < known_.size() && mounted_; keep += 2 * kPruningInterval) prune_oldest();
}

void KernelCaches::prune_oldest() {
  std::vector<fuse_ino_t> ids;
  while (ids.size() < 2 * kPruningInterval) {
    ids.push_back(by_age_.front());
    by_age_.splice(by_age_.end(), by_age_, by_age_.begin());
  }
  notifier_.pending.spawn([this, ids = std::move(ids)]() mutable {
    name_thread_.run([&] {
      prune_inodes(notifier_.kernel, ids);
      return 0;
    });
  });
}

uint64_t KernelCaches::count_size_news(const Inode& file) const {
  return known_.at(id_of(file.number)).size_news;
}

// If the kernel took an older size after these pages, it would zero what they hold past it.
void KernelCaches::before_fill(const Inode& file) {
  const auto size = known_.at(id_of(file.number)).unleased_size;
  if (size && FileOffset(*size) < file.data->size()) drop_attributes(file);
}

// A short reply tells the kernel that the file has shrunk, unless other news came in between.
// Then it keeps the old size and pages of zeros, and must be made to ask again.
void KernelCaches::after_short_fill(const Inode& file, BlockRange filled, uint64_t news_before) {
  const auto known = known_.find(id_of(file.number));
  if (known == known_.end() || known->second.size_news++ == news_before) return;
  known->second.pages->drop(filled);
}

// Between our reply to a first lookup and its arrival, the kernel does not know the inode yet.
void KernelCaches::drop_attributes(const Inode& inode) {
  const fuse_ino_t id = id_of(inode.number);
  const auto drop = [&] { return fuse_lowlevel_notify_inval_inode(notifier_.kernel, id, -1, 0); };
  if (const auto known = known_.find(id); known != known_.end()) {
    known->second.unleased_size.reset();
    ++known->second.size_news;
  }
  while (mounted_ && known_.contains(id) && notifier_.threads.run(drop) == -ENOENT) {
    notifier_.loop.sleep(100us);
  }
}

void KernelCaches::collect_stores(const Inode& file) { drop_data(file, kReadingAll); }

void KernelCaches::drop_data(const Inode& file, Portion taken) {
  const auto known = known_.find(id_of(file.number));
  if (known == known_.end()) return;
  const std::shared_ptr<KernelPages> pages = known->second.pages;
  // The file may be about to shrink, and then `before_fill` must not spoil the short reply.
  if (taken.writing && known->second.unleased_size) drop_attributes(file);
  if (!pages || !(taken.writing || pages->may_be_dirty())) return;
  pages->drop(blocks_of(taken.range));
  // Before Linux 6.16, a drop does not wait for a page that was already on its way to us.
  if (pages->may_be_dirty()) catch_up();
}

void KernelCaches::drop_metadata(const Inode& inode, Lease keep) {
  const auto known = known_.find(id_of(inode.number));
  if (known == known_.end()) return;
  const Instant names_expire = known->second.names_expire;
  if (inode.holding.lease >= Lease::kShared) drop_attributes(inode);
  if (keep < Lease::kNamed) drop_names(inode.names, names_expire);
}

void KernelCaches::write_back_all() {
  std::vector<Pin> mapped;
  for (const auto& [id, known] : known_) {
    if (known.pages && known.pages->may_be_dirty() && mounted_)
      mapped.push_back(session_.inodes.pin(*known.pin));
  }
  for (const Pin& file : mapped) collect_stores(*file);
}

// Names and attributes run out by themselves.
void KernelCaches::distrust_all() {
  std::vector<std::shared_ptr<KernelPages>> files;
  for (const auto& [id, known] : known_) {
    if (!known.pages || !mounted_) continue;
    // Writing back may have to wait for the server.
    if (known.pages->may_be_dirty()) {
      notifier_.pending.spawn([pages = known.pages] { pages->drop(BlockRange::all()); });
    } else {
      files.push_back(known.pages);
    }
  }
  notifier_.pending.spawn([files = std::move(files)] {
    for (const auto& pages : files) pages->drop(BlockRange::all());
  });
}

// An expired name is dropped too, or the kernel would keep a removed file's inode, and its space.
void KernelCaches::drop_names(std::vector<Name> names, Instant expiry) {
  const auto dropped = std::make_shared<bool>(false);
  notifier_.pending.spawn([this, dropped, names = std::move(names)] {
    for (const Name& name : names) {
      name_thread_.run([&] {
        return fuse_lowlevel_notify_inval_entry(notifier_.kernel, id_of(name.directory),
                                                name.name.c_str(), name.name.size());
      });
    }
    *dropped = true;
    names_dropped_.notify_all();
  });
  names_dropped_.wait_for(notifier_.loop, expiry - notifier_.loop.now(), [&] { return *dropped; });
}

}  // namespace sanfs::client
