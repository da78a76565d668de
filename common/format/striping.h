// How a file's blocks are dealt out to stripe columns.
//
// Unit u of a file belongs to column u % columns, and each column has its own run of layout blocks.
// A file written in order thus fills each column in order, and needs only a few long extents.
#pragma once

#include <vector>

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
  static constexpr uint32_t kMostColumns = 4095;

  uint32_t unit_blocks = kDefaultUnitBlocks;
  uint32_t columns = 1;
  uint32_t first_ag = 0;  // Column c prefers the AG that is (first_ag + c) % count in the list.

  // Blocks that are neighbours both in the file and in the layout.
  struct Piece {
    FileBlock first;
    LayoutRange range;
  };

  [[nodiscard]] bool valid() const {
    return unit_blocks > 0 && columns > 0 && columns <= kMostColumns;
  }

  // Of a directory's. Files take turns at starting on each AG, so that small ones spread too.
  [[nodiscard]] Striping for_new_file(InodeNumber file, size_t ag_count) const;

  [[nodiscard]] std::vector<Piece> split(BlockRange blocks) const;

  // The part of `column` that a file of `size_bytes` covers, and the part that it does not.
  [[nodiscard]] LayoutRange within(uint32_t column, uint64_t size_bytes) const;
  [[nodiscard]] LayoutRange beyond(uint32_t column, uint64_t size_bytes) const;

  // Where the blocks of `bytes` lie. It starts on a block's boundary.
  [[nodiscard]] std::vector<LayoutRange> parts(ByteRange bytes) const;

  [[nodiscard]] FileOffset offset_of(LayoutBlock block) const;

  static LayoutRange whole_column(uint32_t column);
  static uint32_t column_of(LayoutBlock block);
  static uint64_t index_in_column(LayoutBlock block);
};

}  // namespace sanfs
