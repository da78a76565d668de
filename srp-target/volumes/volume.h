#pragma once

#include <deque>

#include "srp-target/volumes/disk.h"
#include "srp-target/volumes/records.h"

namespace sanfs::target {

using VolumeBlock = Position<struct VolumeBlockAxis>;
using VolumeRange = Range<VolumeBlock>;

// Extents of the pool's disks, end to end.
//
// What a volume gains reads as zeros. Where a disk cannot zero it quickly, it is recorded as
// *blank* and never read. A write there first zeros the chunks that it touches, flushes them, and
// records that they are no longer blank. So no crash shows what another volume left.
class Volume {
 public:
  Volume(Loop& loop, std::deque<Disk>& disks, Records& records, stored::Volume record);

  [[nodiscard]] const stored::Volume& record() const { return record_; }
  [[nodiscard]] uint64_t block_count() const { return places_.total_length(); }
  // Fails if one of its disks is missing.
  [[nodiscard]] Status health() const;

  // Within the volume.
  Status read(VolumeBlock first, MutableBytes into);
  Status write(VolumeBlock first, Bytes from);
  // Frees the space under these blocks, if the disks can. They then hold zeros or what they did.
  Status discard(VolumeRange range);
  Status flush();

  // Of every record of this volume.
  [[nodiscard]] std::string key(std::string_view kind) const;

  // For the pool.
  Status load();
  // Stores a new record, whose extents start with those that it had.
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
  [[nodiscard]] std::string blank_key(VolumeRange range) const;
  Status write_through(VolumeBlock first, Bytes from);
  Status fill_blanks(VolumeRange range);
  Status flush(const Places& places);

  Loop& loop_;
  std::deque<Disk>& disks_;
  Records& records_;
  stored::Volume record_;
  Places places_;
  RangeMap<VolumeBlock> blank_;
  Mutex changing_blanks_;
};

}  // namespace sanfs::target
