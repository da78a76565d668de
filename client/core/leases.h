// Asks for leases, and gives them back when the server recalls them.
//
// An operation holds a Use while it relies on a lease. A recall lets no new use begin, waits for
// the others, drains the caches above, commits, and releases. Nothing that holds a use may send a
// request that can wait for a lease, or two clients could wait for each other.
//
// The server sends a grant, then its reply, and only then a recall, and fibers run in the order in
// which they were woken. So whoever asked for a lease gets to use it once.
#pragma once

#include "client/core/access_times.h"
#include "client/core/write_behind.h"

namespace sanfs::client {

// Whatever caches this client's answers: in a mount, the kernel.
class UpperCache {
 public:
  virtual ~UpperCache() = default;

  // Returns when it neither serves nor holds a change of anything that another client may do with
  // `taken`. It may write back meanwhile.
  virtual void drop_data(const Inode& file, Portion taken) = 0;

  // Returns when it serves no attribute, nor any name that `keep` does not cover.
  virtual void drop_metadata(const Inode& inode, Lease keep) = 0;

  // Returns when it holds no change.
  virtual void write_back_all() = 0;

  // Starts to let go of all but this many inodes.
  virtual void shed(size_t keep) = 0;
  // The client's lease has lapsed. Does not wait.
  virtual void distrust_all() = 0;

  // Returns when the requests that it has queued have begun.
  virtual void catch_up() = 0;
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

  // A recall waits for the cache above to write back, and so must let that pass.
  enum class Purpose : uint8_t { kOrdinary, kWriteBack, kAlone };

  Leases(DataPath& path, InodeTable& inodes, WriteBehind& write_behind, AccessTimes& access_times)
      : path_(path),
        inodes_(inodes),
        write_behind_(write_behind),
        access_times_(access_times),
        recalls_(path.loop) {}

  // Null if there is none. The old cache is in use until `wait_for_recalls` has returned.
  [[nodiscard]] UpperCache* upper_cache() const { return upper_cache_; }
  void set_upper_cache(UpperCache* cache) { upper_cache_ = cache; }
  void wait_for_recalls() { recalls_.join(); }

  // Afterwards the attributes are current, until the caller next waits.
  Status refresh(Inode& inode);
  Status acquire(InodeNumber number, std::optional<Portion> portion = {});

  // `needed` is asked again after each wait.
  Result<Use> use(Inode& file, absl::FunctionRef<Portion()> needed,
                  Purpose purpose = Purpose::kOrdinary);

  // Runs `change` with the whole file leased for writing, and no other use of it. Whatever
  // is asked of the file after this call comes after the change, except for writing back.
  Status use_alone(Inode& file, absl::FunctionRef<Status()> change);

  // Runs `work` when no use is left, and lets none begin but what a recall needs. So it may wait
  // for a lease, and the server then does it after that recall's commit.
  Status without_writes(Inode& file, absl::FunctionRef<Status()> work);

  void on_recall(const wire::Recall& recall);

  // For a new connection. Passes on full parts of `notice` as it goes.
  void reclaim(wire::Reclaim& notice);
  // After an eviction. Returns when nothing is cached and no I/O is under way.
  void abandon_all();

  // Refuses new uses, and waits for the others.
  void close(const Error& why);

 private:
  Status bar_others(Inode& file, Inode::Bar bar, absl::FunctionRef<Status()> work);
  void coax_upper_cache(Inode& inode);
  void serve_out_tenure(const Inode& inode, Duration tenure);
  // With a ticket, it answers that recall.
  void give_up(Inode& inode, Limit limit, uint64_t ticket = 0);
  [[nodiscard]] bool is_weak() const { return path_.pool != nullptr && path_.pool->is_weak(); }
  void drain(Inode& file, Portion taken);
  Status stop_using_data(Inode& file, const Limit& limit);

  DataPath& path_;
  InodeTable& inodes_;
  WriteBehind& write_behind_;
  AccessTimes& access_times_;
  UpperCache* upper_cache_ = nullptr;
  Status open_;
  size_t uses_ = 0;
  Condition use_ended_;
  TaskGroup recalls_;
};

}  // namespace sanfs::client
