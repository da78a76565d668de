// What the kernel remembers of this mount, and how a recall takes it back.
//
// The kernel's locks come before ours: dropping a name waits for any request in its directory, and
// dropping a page waits for the read that fills it. That request may itself be waiting for the
// lease that is being recalled. So a recall waits for neither without a bound:
//
// - Attributes are dropped at once, which never blocks.
// - A name is dropped, or else outwaited, since none is given out for longer than a second.
// - Pages are swept in the background. The kernel asks for a file's attributes before it reads a
//   cached page, and is not answered until the sweep has ended.
#pragma once

#include <fuse_lowlevel.h>

#include "client/core/session.h"
#include "client/fuse/side_thread.h"

namespace sanfs::client {

struct stat stat_of(const Inode& inode);

class KernelCaches final : public UpperCache {
 public:
  KernelCaches(UringLoop& loop, Session& session, fuse_session* kernel);
  KernelCaches(const KernelCaches&) = delete;
  KernelCaches& operator=(const KernelCaches&) = delete;
  ~KernelCaches() override = default;

  // The kernel names only inodes that it has been given and has not forgotten.
  Inode& inode(fuse_ino_t number) { return *known_.at(number).pin; }

  // Describes `inode` for a reply, which must be sent without a wait, and counts it as given.
  fuse_entry_param give(Inode& directory, const std::string& name, Inode& inode);
  void forget(fuse_ino_t number, uint64_t count);

  // In seconds, for a reply that is sent without a wait.
  [[nodiscard]] double attribute_timeout(const Inode& inode) const;

  void note_opened(const Inode& file) { known_.at(raw(file.number)).may_have_pages = true; }

  // Returns when the inode's attributes are current and no stale page of it is left.
  Status refresh(Inode& inode);

  void drop_attributes(fuse_ino_t number);
  void invalidate(const Inode& inode, Lease keep) override;

  // The kernel has dropped everything.
  void on_unmounted() { mounted_ = false; }

  // Requests must still be answered meanwhile.
  void wait_for_notifications() { notifications_.join(); }

 private:
  struct Known {
    Pin pin;
    uint64_t lookups = 0;
    Instant names_expire;
    bool may_have_pages = false;
  };

  void sweep_pages(fuse_ino_t number);
  void drop_names(std::vector<Name> names, Instant expiry);

  UringLoop& loop_;
  Session& session_;
  fuse_session* kernel_;
  bool mounted_ = true;
  std::unordered_map<fuse_ino_t, Known> known_;
  std::unordered_multiset<fuse_ino_t> sweeping_;
  Condition notified_;

  // One each, so that none queues behind another kind that waits for it.
  SideThread attribute_thread_;
  SideThread name_thread_;
  SideThread page_thread_;
  TaskGroup notifications_;
};

}  // namespace sanfs::client
