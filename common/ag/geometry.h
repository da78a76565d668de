// Where an AG's blocks lie on its members.
//
// A linear AG runs through its members one after another, headers included. RAID 0 deals out
// chunks.
//
// The other levels are made of rows. A row has one block on each of several members: its data, and
// then its parity or its copies. It is written whole and once, so that they can never disagree, and
// is therefore the unit of allocation. The data blocks are a power of two in number, so that rows
// fit the units in which files are leased. Where that leaves members over, bands of rows go round
// all of them.
#pragma once

#include <string_view>
#include <vector>

#include "common/ag/description.h"
#include "common/base/result.h"

namespace sanfs {

// "linear", "RAID 5".
std::string_view name_of(Joining joining);
// As `addag --raid` takes it.
Result<Joining> parse_joining(std::string_view text);
Status check_joining(Joining joining, size_t member_count);

// A place on one member.
struct MemberBlock {
  size_t member = 0;
  BlockAddress block;
};

class Geometry {
 public:
  // The members have passed `check_joining`.
  explicit Geometry(const AgDescription& ag);

  // How many members it can do without.
  [[nodiscard]] size_t tolerance() const { return tolerance_; }
  [[nodiscard]] bool is_protected() const { return tolerance_ > 0; }
  [[nodiscard]] uint64_t row_blocks() const { return row_blocks_; }

  // The parts of the AG that can hold files.
  [[nodiscard]] const std::vector<Range<BlockAddress>>& data_areas() const { return areas_; }
  [[nodiscard]] uint64_t data_blocks() const;
  [[nodiscard]] uint64_t block_count() const { return areas_.back().end.value; }

  // The space that an extent of a file stands for: the rows whose first block it holds.
  [[nodiscard]] AgExtent owned_by(AgExtent extent) const;
  // The free-space trees count in rows.
  [[nodiscard]] Range<BlockAddress> rows_of(Range<BlockAddress> blocks) const {
    return {BlockAddress(divide_up(blocks.begin.value, row_blocks_)),
            BlockAddress(divide_up(blocks.end.value, row_blocks_))};
  }
  [[nodiscard]] Range<BlockAddress> blocks_of(Range<BlockAddress> rows) const {
    return {BlockAddress(rows.begin.value * row_blocks_),
            BlockAddress(rows.end.value * row_blocks_)};
  }

  // Where a block of an unprotected AG lies, and how many lie there in order from it on.
  [[nodiscard]] std::pair<MemberBlock, uint64_t> locate(BlockAddress block) const;

  // The cells of a row of a protected AG, data first. Those of the next row follow them on their
  // members, up to the end of the band.
  [[nodiscard]] std::vector<MemberBlock> cells_of(uint64_t row) const;
  static uint64_t rows_left_in_band(uint64_t row);

 private:
  Joining joining_;
  size_t member_count_;
  size_t tolerance_ = 0;
  uint64_t row_blocks_ = 1;
  std::vector<Range<BlockAddress>> areas_;
};

}  // namespace sanfs
