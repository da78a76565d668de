// Which pages of one file the kernel may have, and how to take them back.
//
// Pages are filled only under a lease. We are never told when a mapped page is dirtied, so while
// the file is open for reading and writing, that is the lease to write.
//
// Dropping a page waits for its lock, and a request may hold that lock while it waits for the very
// recall that wants the page. So each request says what it has locked, and a drop goes round that:
//
// - A page that is being read in holds nothing yet, and needs no dropping.
// - The last page of a write is locked only if it holds nothing, which we cannot tell. It is
//   dropped apart, and not waited for long.
// - A sweep that a new request gets in the way of is left to end by itself, and another is begun.
// - A truncation holds up every dirty page. There is no way round that, so it has to give way.
#pragma once

#include <fuse_lowlevel.h>

#include "client/data/range_lock.h"
#include "common/base/range_map.h"
#include "common/io/side_thread.h"

namespace sanfs::client {

// What is needed to send the kernel a notification, any of which may block.
struct Notifier {
  Notifier(HostLoop& uring, fuse_session* session, size_t thread_count)
      : loop(uring), kernel(session), threads(uring, thread_count), pending(uring) {}

  HostLoop& loop;
  fuse_session* kernel;
  SideThreads threads;
  TaskGroup pending;
};

class KernelPages : public std::enable_shared_from_this<KernelPages> {
 public:
  struct Lock {
    BlockRange pages;
    bool certain = false;  // And so they hold nothing yet.
  };

  // Lasts while a request that has locked some pages may wait for a lease.
  class Held {
   public:
    Held(KernelPages& owner, Lock lock);
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() { owner_.locks_.erase(lock_); }

   private:
    KernelPages& owner_;
    std::list<Lock>::iterator lock_;
  };

  KernelPages(Notifier& notifier, fuse_ino_t id) : notifier_(notifier), id_(id) {}

  // The reply that fills them will follow without a wait for any lease.
  void note_filled(BlockRange pages);

  // The kernel fills a write's pages before it sends them. If they have been swept and read in
  // again meanwhile, they hold what was there before, and the write has in effect passed them by.
  [[nodiscard]] bool may_have_lost_a_write() const { return history_ == History::kRefilled; }
  void note_written(ByteRange bytes);

  // Dirty pages are written back first.
  void drop(BlockRange pages);

  // Runs `truncation`, and returns when it has ended, or with false when a sweep is stuck behind
  // it.
  bool run_unless_in_the_way(Task truncation);

  RangeLock writing;  // Keeps pages from being filled with what a write is about to replace.
  RangeLock filling;  // Orders the replies that fill them.

  [[nodiscard]] bool may_be_dirty() const { return mappable_handles > 0; }
  size_t mappable_handles = 0;

 private:
  using Pages = RangeMap<FileBlock>;

  // Since the last write through the cache.
  enum class History : uint8_t { kUndisturbed, kSwept, kRefilled };

  void add(BlockRange pages);
  void sweep_some();
  std::shared_ptr<bool> start_sweep(const Pages& pages);

  Notifier& notifier_;
  fuse_ino_t id_;
  Pages present_;
  Pages doomed_;  // Of the drop that is under way.
  std::list<Lock> locks_;
  History history_ = History::kUndisturbed;
  size_t sweeps_ = 0;
  bool obstructed_ = false;
  Instant filled_at_;
  Mutex dropping_;
  Condition changed_;
};

}  // namespace sanfs::client
