// Memory and flash in front of a volume's slow disks.
//
// A write goes to the write cache, and at one instant replaces every older copy. A *commit* flushes
// the flash, and then stores in one step how the map stood before that flush. So the map never
// names data that is not durable, and never has a write without the invalidations that came with
// it. A slot is written again only after a commit has unmapped it.
//
// When the flash fails, the read cache is forgotten for good and writes go to the disks. Dirty
// blocks stay in the map, or are marked as lost if no commit has covered them, so they give errors
// and never what the disks have.
#pragma once

#include "srp-target/tiers/tier_reader.h"

namespace sanfs::target {

class Tiers {
 public:
  static constexpr uint64_t kSmallestFlashBytes = 16 * kMiB;

  Tiers(Loop& loop, Volume& slow, Disk& flash, Records& records, uint64_t memory_bytes);
  Status load();
  // All of its records lie under this.
  static std::string prefix_of(const Volume& volume) { return volume.key("tiers/"); }

  Status read(VolumeBlock first, MutableBytes into);
  // Of up to a mebibyte.
  Status write(VolumeBlock first, Bytes from);
  Status flush();

  // Writes the oldest dirty blocks back. False if there were none.
  Result<bool> write_back();
  void await_write_back() { const std::scoped_lock lock(writing_back_); }
  // Ends the work in the background, and stores the map.
  Status stop();
  // With no I/O under way: brings all dirty blocks to the disks, or if `may_lose`,
  // marks them as lost there.
  Status evacuate(bool may_lose);

  [[nodiscard]] const TierCounts& counts() const { return counts_; }
  [[nodiscard]] const WriteCache& write_cache() const { return write_cache_; }
  [[nodiscard]] const ReadCache& read_cache() const { return read_cache_; }
  [[nodiscard]] const Status& flash_health() const { return flash_.health(); }

 private:
  Status write_to_flash(VolumeBlock first, Bytes from);
  Status make_room(uint64_t blocks);
  Status commit();
  Status store(const Records::Changes& changes);
  Result<bool> write_back_batch();
  Status copy_back(const WriteCache::Dirty& dirty);
  void tend();
  Status leave_flash();

  Loop& loop_;
  Volume& slow_;
  Flash flash_;
  Records& records_;
  ReadCache read_cache_;
  WriteCache write_cache_;
  TierCounts counts_;

  Status health_;  // Of the records.
  bool has_left_flash_ = false;
  Status last_write_back_;
  Mutex awaiting_room_;
  Mutex writing_back_;
  Mutex committing_;
  // Last, since their fibers use all the rest.
  TierReader reader_;
  Chore tender_;
};

}  // namespace sanfs::target
