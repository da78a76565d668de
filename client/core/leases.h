// Asks for leases, and gives them back when the server recalls them.
//
// An operation holds a Use while it relies on a lease. A recall lets no new use begin, waits for
// the others, commits, tells the caches above, and releases. Nothing that holds a use may send a
// request that can wait for a lease, or two clients could wait for each other.
//
// The server sends a grant, then its reply, and only then a recall, and fibers run in the order in
// which they were woken. So whoever asked for a lease gets to use it once.
#pragma once

#include "client/core/write_behind.h"

namespace sanfs::client {

// Whatever caches this client's answers: in a mount, the kernel.
class UpperCache {
 public:
  virtual ~UpperCache() = default;

  // Returns when nothing is served from it that `keep` does not cover.
  virtual void invalidate(const Inode& inode, Lease keep) = 0;
};

class Leases {
 public:
  class Use {
   public:
    Use(Leases& leases, Inode& inode);
    Use(Use&& other) noexcept
        : leases_(other.leases_), inode_(std::exchange(other.inode_, nullptr)) {}
    Use& operator=(Use&&) = delete;
    ~Use();

   private:
    Leases& leases_;
    Inode* inode_;
  };

  Leases(DataPath& path, InodeTable& inodes, WriteBehind& write_behind)
      : path_(path), inodes_(inodes), write_behind_(write_behind), recalls_(path.loop) {}

  // The old cache is in use until `wait_for_recalls` has returned.
  void set_upper_cache(UpperCache* cache) { upper_cache_ = cache; }
  void wait_for_recalls() { recalls_.join(); }

  Status acquire(InodeNumber number, Lease lease);
  Result<Use> use(Inode& inode, Lease lease);

  void on_recall(InodeNumber number, Lease keep);

  // Refuses new uses, and waits for the others.
  void close(const Error& why);

 private:
  void recall(Inode& inode, Lease keep);
  void stop_using_data(Inode& file, Lease& keep);

  DataPath& path_;
  InodeTable& inodes_;
  WriteBehind& write_behind_;
  UpperCache* upper_cache_ = nullptr;
  Status open_;
  size_t uses_ = 0;
  Condition use_ended_;
  TaskGroup recalls_;
};

}  // namespace sanfs::client
