#pragma once

#include <deque>

#include "srp-target/volumes/disk.h"
#include "srp-target/volumes/records.h"
#include "srp-target/volumes/stored_ranges.h"

namespace sanfs::target {

// Extents of the pool's disks. Only a share of a spread volume has gaps between them.
//
// What a volume gains reads as zeros. Where a disk cannot zero it quickly, it is recorded as
// *blank* and never read. A write there first zeros the chunks that it touches, flushes them, and
// records that they are no longer blank. So no crash shows what another volume left.
class Volume final : public Space {
 public:
  Volume(Loop& loop, std::deque<Disk>& disks, Records& records, stored::Volume record);

  [[nodiscard]] const stored::Volume& record() const { return record_; }
  [[nodiscard]] uint64_t block_count() const override { return places_.span().end.value; }
  [[nodiscard]] uint64_t held_blocks() const { return places_.total_length(); }
  [[nodiscard]] bool holds(VolumeRange range) const { return places_.covers(range); }
  [[nodiscard]] Status health() const override;

  Status read(VolumeBlock first, MutableBytes into) override;
  Status write(VolumeBlock first, Bytes from) override;
  Status discard(VolumeRange range) override;
  Status flush() override;

  // Their latest contents are gone, so they give errors until they are written.
  Status lose(std::span<const VolumeRange> ranges);
  // How often that has happened since the target started. A flush does not report it.
  [[nodiscard]] uint64_t loss_count() const { return loss_count_; }
  [[nodiscard]] RangeMap<VolumeBlock> lost_within(VolumeRange range) const;
  // Of those that it holds.
  [[nodiscard]] uint64_t lost_blocks() const;

  // Of its records of that kind. Those of all kinds lie under `key("")`.
  [[nodiscard]] std::string key(std::string_view kind) const;

  // For the pool.
  Status load();
  // Stores a new record. The blocks that it keeps stay where they are.
  Status become(stored::Volume record, Records::Changes along_with = {});

 private:
  struct Place {
    Disk* disk = nullptr;
    BlockAddress block;

    Place operator+(uint64_t blocks) const { return {disk, block + blocks}; }
    bool operator==(const Place&) const = default;
  };
  using Places = RangeMap<VolumeBlock, Place>;

  [[nodiscard]] Places places_of(const stored::Volume& record) const;
  Status write_through(VolumeBlock first, Bytes from);
  Status fill_blanks(VolumeRange range);
  static std::vector<Disk*> disks_under(const Places& places);

  Loop& loop_;
  std::deque<Disk>& disks_;
  stored::Volume record_;
  Places places_;
  std::vector<Disk*> own_disks_;
  StoredRanges blank_;
  StoredRanges lost_;
  uint64_t loss_count_ = 0;
  Mutex changing_;
};

}  // namespace sanfs::target
