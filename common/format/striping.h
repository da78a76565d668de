// How a file's blocks are dealt out to stripe columns.
//
// Unit u of a file belongs to column u % columns, and each column has its own run of layout blocks.
// A file written in order thus fills each column in order, and needs only a few long extents.
//
// Each replica has a set of columns of its own, after those of the one before. Where several have
// a written block, they agree. One that lacks it has lost it, and a hole is a hole in all.
#pragma once

#include <vector>

#include "common/base/few.h"
#include "common/base/units.h"

namespace sanfs {

struct Extent {
  LayoutRange range;
  Location location;
  bool unwritten = false;  // Set aside by fallocate, and read as zeros.

  [[nodiscard]] AgExtent space() const { return {location, range.length()}; }
  bool operator==(const Extent&) const = default;
};

struct Striping {
  static constexpr uint32_t kDefaultUnitBlocks = kMiB / kBlockBytes;
  static constexpr uint32_t kMostColumns = 1024;
  static constexpr uint32_t kMostReplicas = 3;
  static constexpr size_t kMostListedAgs = 32;
  // So that no row of a parity set lies in two units.
  static constexpr uint32_t kUnitStepBlocks = 16;

  uint32_t unit_blocks = kDefaultUnitBlocks;
  uint32_t columns = 1;
  uint32_t first_ag = 0;
  uint32_t replicas = 1;
  std::vector<AgNumber> ags;  // Empty for all.

  // Blocks that are neighbours both in the file and in the layout.
  struct Piece {
    FileBlock first;
    LayoutRange range;
  };

  [[nodiscard]] bool valid() const {
    return unit_blocks > 0 && unit_blocks % kUnitStepBlocks == 0 && columns > 0 &&
           columns <= kMostColumns && replicas > 0 && replicas <= kMostReplicas &&
           ags.size() <= kMostListedAgs;
  }

  // Of a directory's. Files take turns at starting on each AG, so that small ones spread too.
  [[nodiscard]] Striping for_new_file(InodeNumber file, size_t ag_count) const;

  // In the first replica.
  [[nodiscard]] Few<Piece> split(BlockRange blocks) const;
  // The same blocks of the file, in that replica.
  [[nodiscard]] LayoutRange in_replica(LayoutRange range, uint32_t replica) const;
  [[nodiscard]] uint32_t all_columns() const { return columns * replicas; }
  // How many places along those AGs lies the one that this block prefers.
  [[nodiscard]] size_t turn_of(LayoutBlock block) const {
    return first_ag + (column_of(block) % columns) + (column_of(block) / columns);
  }
  // The AGs that new blocks may go to, of those that are `kept`, in order. A list that has been
  // drained to fewer than there are replicas binds no longer.
  [[nodiscard]] std::vector<AgNumber> allowed(std::vector<AgNumber> kept) const;

  // The part of `column` that a file of `size_bytes` covers, and the part that it does not.
  [[nodiscard]] LayoutRange within(uint32_t column, uint64_t size_bytes) const;
  [[nodiscard]] LayoutRange beyond(uint32_t column, uint64_t size_bytes) const;

  // Where the blocks of `bytes` lie, in all replicas. It starts on a block's boundary.
  [[nodiscard]] std::vector<LayoutRange> parts(ByteRange bytes) const;

  [[nodiscard]] FileOffset offset_of(LayoutBlock block) const;

  static LayoutRange whole_column(uint32_t column);
  static uint32_t column_of(LayoutBlock block);
  static uint64_t index_in_column(LayoutBlock block);
};

}  // namespace sanfs
