#include "common/format/striping.h"

#include <functional>

namespace sanfs {
namespace {

// The largest file has 2^51 blocks, so no column ever reaches the next.
constexpr uint64_t kColumnBlocks = uint64_t{1} << 52;

constexpr size_t kMostDefaultColumns = 16;

}  // namespace

Striping Striping::for_new_file(InodeNumber file, size_t ag_count) const {
  ag_count = std::max<size_t>(ags.empty() ? ag_count : ags.size(), 1);
  Striping striping = *this;
  if (columns == 0) striping.columns = std::min(ag_count, kMostDefaultColumns);
  striping.first_ag = raw(file) % ag_count;
  return striping;
}

std::vector<AgNumber> Striping::allowed(std::vector<AgNumber> kept) const {
  const auto is_listed = [&](AgNumber ag) { return std::ranges::contains(ags, ag); };
  if (std::ranges::count_if(kept, is_listed) >= replicas)
    std::erase_if(kept, std::not_fn(is_listed));
  return kept;
}

LayoutRange Striping::in_replica(LayoutRange range, uint32_t replica) const {
  const uint32_t column = (column_of(range.begin) % columns) + (replica * columns);
  return LayoutRange::of(whole_column(column).begin + index_in_column(range.begin), range.length());
}

Few<Striping::Piece> Striping::split(BlockRange blocks) const {
  Few<Piece> pieces;
  for (FileBlock at = blocks.begin; at < blocks.end;) {
    const uint64_t unit = at.value / unit_blocks;
    const uint64_t offset = at.value % unit_blocks;
    const uint64_t length = std::min(unit_blocks - offset, blocks.end - at);
    const LayoutBlock start =
        whole_column(unit % columns).begin + ((unit / columns * unit_blocks) + offset);
    pieces.push_back({at, LayoutRange::of(start, length)});
    at = at + length;
  }
  return pieces;
}

LayoutRange Striping::within(uint32_t column, uint64_t size_bytes) const {
  const uint64_t row_blocks = uint64_t{unit_blocks} * columns;
  const uint64_t blocks = blocks_for(size_bytes);
  const uint64_t before = uint64_t{unit_blocks} * (column % columns);
  const uint64_t in_last_row =
      std::clamp(blocks % row_blocks, before, before + unit_blocks) - before;
  return LayoutRange::of(whole_column(column).begin,
                         (blocks / row_blocks * unit_blocks) + in_last_row);
}

LayoutRange Striping::beyond(uint32_t column, uint64_t size_bytes) const {
  return {within(column, size_bytes).end, whole_column(column).end};
}

std::vector<LayoutRange> Striping::parts(ByteRange bytes) const {
  if (bytes == ByteRange::all()) return {LayoutRange::all()};
  std::vector<LayoutRange> found;
  for (uint32_t column = 0; column < all_columns(); ++column) {
    const LayoutRange part =
        beyond(column, bytes.begin.value).intersect(within(column, bytes.end.value));
    if (!part.empty()) found.push_back(part);
  }
  return found;
}

FileOffset Striping::offset_of(LayoutBlock block) const {
  const uint64_t index = index_in_column(block);
  const uint64_t unit = (index / unit_blocks * columns) + (column_of(block) % columns);
  return FileOffset(((unit * unit_blocks) + (index % unit_blocks)) * kBlockBytes);
}

LayoutRange Striping::whole_column(uint32_t column) {
  return LayoutRange::of(LayoutBlock(column * kColumnBlocks), kColumnBlocks);
}

uint32_t Striping::column_of(LayoutBlock block) { return block.value / kColumnBlocks; }

uint64_t Striping::index_in_column(LayoutBlock block) { return block.value % kColumnBlocks; }

}  // namespace sanfs
