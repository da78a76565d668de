#pragma once

#include <deque>
#include <set>

#include "mds/leases/lease_table.h"
#include "mds/tree/filesystem.h"

namespace sanfs::mds {

// Destroys inodes that have no name, once no client holds them: only then can no one have a layout
// that names their blocks.
class Reaper {
 public:
  Reaper(Loop& loop, Filesystem& filesystem, const LeaseTable& leases);

  void on_orphaned(InodeNumber inode);
  void on_adopted(InodeNumber inode) { held_.erase(inode); }
  void on_unheld(InodeNumber inode);
  void look_again();

  // Returns when all that can be destroyed has been.
  void drain();

 private:
  void reap();
  Result<size_t> reap_some(size_t most);

  Loop& loop_;
  Filesystem& filesystem_;
  const LeaseTable& leases_;
  std::set<InodeNumber> held_;
  std::deque<InodeNumber> ready_;
  Condition drained_;
  Chore worker_;
};

}  // namespace sanfs::mds
