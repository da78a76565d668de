// Transactions over the metadata blocks of the metadata device and of every AG.
//
// A transaction edits pages in the cache. Its commit hands the changed bytes to the journal, and
// from then on it is visible; it is durable a little later, and transactions become durable in
// order. A page goes to its device only when the journal is durable up to the page's last change.
// A checkpoint writes all dirty pages, beside running transactions, and then frees the journal.
//
// One transaction runs at a time, so one that waits for a page holds up the others.
#pragma once

#include <set>

#include "mds/store/journal.h"
#include "mds/store/page_cache.h"

namespace sanfs::mds {

class Transaction;

class Store {
 public:
  static constexpr size_t kDefaultCachePages = 256 * kMiB / kBlockBytes;

  // Must mark the AG for a rebuild, in an urgent transaction, and detach it; or else `forgive` it.
  using AgFailureHandler = std::move_only_function<Status(AgNumber, const Error&)>;

  // An urgent transaction is one that a checkpoint waits for, and so cannot wait for one.
  enum class Urgency : uint8_t { kNormal, kUrgent };

  // Replays the journal in memory. Nothing is written until a transaction commits.
  static Result<std::unique_ptr<Store>> open(Loop& loop, BlockDevice& device, const Label& label,
                                             Access access, size_t cache_pages);

  [[nodiscard]] const UniqueId& filesystem() const { return filesystem_; }

  // The superblock as it was found. Its addresses and keys never change, but its size and counts
  // do.
  [[nodiscard]] const MasterSuperblock& geometry() const { return geometry_; }
  [[nodiscard]] const Journal& journal() const { return journal_; }
  [[nodiscard]] const PageCache& cache() const { return cache_; }

  // Replays the AG's part of the journal. Each AG must be attached or detached before the first
  // checkpoint.
  Status attach(AgNumber ag, BlockDevice& device);

  // Forgets the AG and all that was still to be written to it.
  void detach(AgNumber ag);
  // The AG has dealt with its failure, so that its pages can be written again.
  // False if one of its pages could not be read.
  bool forgive(AgNumber ag);
  // Forgets what the journal holds for AGs that are not attached.
  void drop_unreplayed() { unreplayed_.clear(); }
  // For a repair. Where the journal's changes have not fitted a page, the device's version is used:
  // it may be newer than a journal that was cut short. False if there was none.
  bool drop_unsound_pages();

  // Transactions that are not urgent run in the order of these calls.
  Result<Transaction> begin(Urgency urgency = Urgency::kNormal);

  // Waits until all that has been committed is durable.
  Status sync() { return journal_.wait_durable(journal_.last_sequence()); }
  Status sync(Sequence up_to) { return journal_.wait_durable(up_to); }

  // From now on, checkpoints also run by themselves.
  void start_checkpoints(AgFailureHandler on_ag_failure);
  void stop_checkpoints() { checkpointer_.stop(); }
  Status checkpoint();

  // Fails for good once the metadata device has.
  [[nodiscard]] const Status& health() const { return journal_.health(); }
  void abandon(const Error& why);

  // Changes that clients may log without asking, for which there must be room.
  uint64_t credits = 0;
  uint64_t cache_hits = 0;
  uint64_t cache_misses = 0;

 private:
  friend class Transaction;

  Store(Loop& loop, BlockDevice& device, const UniqueId& filesystem,
        const MasterSuperblock& geometry, Access access, size_t cache_pages);

  Result<PagePointer> load(Location location);
  Status replay(Bytes records);
  [[nodiscard]] double pressure() const;
  Status commit(Bytes records);

  Status try_checkpoint();
  Status write_back(std::span<const PagePointer> pages);

  // An AG's trees can be rebuilt, so one that cannot be read goes offline and spares the rest.
  void note_bad_page(AgNumber ag, const Error& why);
  Status note_failure(AgNumber ag, Status status);

  Loop& loop_;
  UniqueId filesystem_;
  MasterSuperblock geometry_;
  Access access_;
  std::map<AgNumber, BlockDevice*> devices_;
  std::map<AgNumber, ByteVector> unreplayed_;
  PageCache cache_;
  Journal journal_;
  Mutex queueing_;  // Keeps transactions in order while they wait for a checkpoint.
  Mutex transacting_;

  Mutex checkpointing_;
  std::set<AgNumber> unflushed_;
  std::map<AgNumber, Error> failed_ags_;
  std::set<AgNumber> unreadable_ags_;
  Mutex handling_failure_;
  AgFailureHandler on_ag_failure_;
  Condition relieved_;
  Chore checkpointer_;
};

}  // namespace sanfs::mds
