#include "common/ag/geometry.h"

#include <algorithm>
#include <array>
#include <bit>

namespace sanfs {
namespace {

constexpr uint64_t kChunkBlocks = 256 * kKiB / kBlockBytes;
constexpr uint64_t kBandRows = 256;
constexpr uint64_t kLongestRowBlocks = 16;
static_assert(kDeviceHeaderBlocks % kBandRows == 0);

struct Level {
  Joining joining;
  std::string_view option;
  std::string_view name;
  size_t fewest_members;
  size_t parity_cells;
};
constexpr std::array kLevels{
    Level{Joining::kLinear, "linear", "linear", 1, 0}, Level{Joining::kRaid0, "0", "RAID 0", 2, 0},
    Level{Joining::kRaid1, "1", "RAID 1", 2, 0}, Level{Joining::kRaid5, "5", "RAID 5", 3, 1},
    Level{Joining::kRaid6, "6", "RAID 6", 4, 2}};

const Level* level_of(Joining joining) {
  const auto* level = std::ranges::find(kLevels, joining, &Level::joining);
  return level == kLevels.end() ? nullptr : level;
}

}  // namespace

std::string_view name_of(Joining joining) {
  return level_of(joining) != nullptr ? level_of(joining)->name : "unknown";
}

Result<Joining> parse_joining(std::string_view text) {
  const auto* level = std::ranges::find(kLevels, text, &Level::option);
  if (level == kLevels.end())
    return fail(EINVAL, "--raid takes linear, 0, 1, 5 or 6, not '{}'", text);
  return level->joining;
}

Status check_joining(Joining joining, size_t member_count) {
  const Level* level = level_of(joining);
  if (level == nullptr) return fail(EINVAL, "devices cannot be joined in way {}", raw(joining));
  if (member_count >= level->fewest_members && member_count <= kMostMembers) return {};
  return fail(EINVAL, "a {} AG takes {} to {} devices, not {}", level->name, level->fewest_members,
              kMostMembers, member_count);
}

Geometry::Geometry(const AgDescription& ag)
    : joining_(ag.joining), member_count_(ag.members.size()) {
  if (joining_ == Joining::kLinear) {
    for (BlockAddress start; const MemberDescription& member : ag.members) {
      areas_.push_back({start + kDeviceHeaderBlocks, start + member.blocks});
      start = areas_.back().end;
    }
    return;
  }
  const uint64_t smallest = ag.smallest_member_blocks();
  const uint64_t room = smallest - std::min(smallest, kDeviceHeaderBlocks);
  uint64_t rows = room / kChunkBlocks * kChunkBlocks * member_count_;
  if (joining_ != Joining::kRaid0) {
    tolerance_ = joining_ == Joining::kRaid1 ? member_count_ - 1 : level_of(joining_)->parity_cells;
    row_blocks_ = std::min(std::bit_floor(member_count_ - tolerance_), kLongestRowBlocks);
    rows = room / kBandRows * member_count_ / (row_blocks_ + tolerance_) * kBandRows;
  }
  areas_.push_back(
      Range<BlockAddress>::of(BlockAddress(kDeviceHeaderBlocks * row_blocks_), rows * row_blocks_));
}

uint64_t Geometry::data_blocks() const {
  uint64_t blocks = 0;
  for (const auto& area : areas_) blocks += area.length();
  return blocks;
}

AgExtent Geometry::owned_by(AgExtent extent) const {
  const Range<BlockAddress> owned = blocks_of(rows_of(extent.blocks()));
  return {{extent.start.ag, owned.begin}, owned.length()};
}

std::pair<MemberBlock, uint64_t> Geometry::locate(BlockAddress block) const {
  if (joining_ == Joining::kLinear) {
    const auto area = std::ranges::upper_bound(areas_, block, {}, &Range<BlockAddress>::end);
    const BlockAddress start = area->begin - kDeviceHeaderBlocks;
    return {{static_cast<size_t>(area - areas_.begin()), BlockAddress(block - start)},
            area->end - block};
  }
  if (block.value < kDeviceHeaderBlocks) return {{0, block}, kDeviceHeaderBlocks - block.value};
  const uint64_t chunk = (block.value - kDeviceHeaderBlocks) / kChunkBlocks;
  const uint64_t offset = block.value % kChunkBlocks;
  const BlockAddress start(kDeviceHeaderBlocks + (chunk / member_count_ * kChunkBlocks));
  return {{chunk % member_count_, start + offset}, kChunkBlocks - offset};
}

std::vector<MemberBlock> Geometry::cells_of(uint64_t row) const {
  std::vector<MemberBlock> cells;
  if (row < kDeviceHeaderBlocks) {
    while (cells.size() < member_count_) cells.push_back({cells.size(), BlockAddress(row)});
    return cells;
  }
  const uint64_t width = row_blocks_ + tolerance_;
  const uint64_t band = (row - kDeviceHeaderBlocks) / kBandRows;
  for (uint64_t role = 0; role < width; ++role) {
    const uint64_t place = (band * width) + ((role + band) % width);
    const BlockAddress start(kDeviceHeaderBlocks + (place / member_count_ * kBandRows));
    cells.push_back({place % member_count_, start + (row % kBandRows)});
  }
  return cells;
}

uint64_t Geometry::rows_left_in_band(uint64_t row) { return kBandRows - (row % kBandRows); }

}  // namespace sanfs
