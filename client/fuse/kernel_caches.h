// What the kernel remembers of this mount, and how a recall takes it back.
//
// The kernel's locks come before ours: dropping a name waits for any request in its directory, and
// that request may itself be waiting for the lease that is being recalled. So:
//
// - Attributes are dropped at once, which never blocks.
// - A name is dropped, or else outwaited, since none is given out for longer than a second.
// - Pages are dropped as kernel_pages.h explains.
#pragma once

#include "client/core/session.h"
#include "client/fuse/kernel_pages.h"
#include "client/fuse/request_pump.h"

namespace sanfs::client {

class KernelCaches final : public UpperCache {
 public:
  // `top` is the directory that is mounted.
  KernelCaches(HostLoop& loop, Session& session, Inode& top, RequestPump& pump,
               fuse_session* kernel, size_t threads);
  KernelCaches(const KernelCaches&) = delete;
  KernelCaches& operator=(const KernelCaches&) = delete;
  ~KernelCaches() override = default;

  [[nodiscard]] InodeNumber number_of(fuse_ino_t id) const;
  // The kernel names only inodes that it has been given and has not forgotten.
  Inode& inode(fuse_ino_t id) { return *known_.at(id).pin; }
  KernelPages& pages(const Inode& file);

  // These describe `inode` for a reply, which must be sent without a wait. `give` counts it as
  // given.
  fuse_entry_param give(Inode& directory, const std::string& name, Inode& inode);
  fuse_entry_param give_new_name(Inode& directory, const std::string& name, Inode& inode);
  struct stat describe(const Inode& inode);
  [[nodiscard]] static double attribute_timeout(const Inode& inode);

  void forget(fuse_ino_t id, uint64_t count);

  // The kernel's idea of a file's size must not lag behind its pages. A request that fills some
  // counts first, and calls the other two around its reply.
  [[nodiscard]] uint64_t count_size_news(const Inode& file) const;
  void before_fill(const Inode& file);
  void after_short_fill(const Inode& file, BlockRange filled, uint64_t news_before);

  void drop_attributes(const Inode& inode);

  // Makes the stores through mappings of `file` reach us.
  void collect_stores(const Inode& file);

  void drop_data(const Inode& file, Portion taken) override;
  void drop_metadata(const Inode& inode, Lease keep) override;
  void write_back_all() override;
  void shed(size_t keep) override;
  void distrust_all() override;
  void catch_up() override { pump_.catch_up(); }

  // The kernel has dropped everything.
  void on_unmounted() { mounted_ = false; }

  // Requests must still be answered meanwhile.
  void wait_for_notifications() { notifier_.pending.join(); }

 private:
  struct Known {
    Pin pin;
    uint64_t lookups = 0;
    std::list<fuse_ino_t>::iterator place;
    Instant names_expire;
    std::shared_ptr<KernelPages> pages;
    std::optional<uint64_t> unleased_size;  // In the last reply, if no recall would overtake it.
    uint64_t size_news = 0;                 // Invalidations and short replies.
  };

  [[nodiscard]] fuse_ino_t id_of(InodeNumber number) const;
  void keep_within_capacity();
  void prune_oldest();
  void drop_names(std::vector<Name> names, Instant expiry);

  Session& session_;
  InodeNumber top_;
  RequestPump& pump_;
  bool mounted_ = true;
  std::unordered_map<fuse_ino_t, Known> known_;
  std::list<fuse_ino_t> by_age_;  // Of `known_`, the least recently given first.
  size_t given_since_pruning_ = 0;
  Condition names_dropped_;
  SideThread name_thread_;
  Notifier notifier_;
};

}  // namespace sanfs::client
