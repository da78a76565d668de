#include "client/data/transfer.h"

#include <cstring>

namespace sanfs::client {
namespace {

constexpr size_t kFewestStridedPieces = 4;
constexpr uint64_t kWidestStride = 4;  // In pieces.

struct Transfer {
  BlockRange blocks;
  Buffer buffer;  // Null until it has been staged.
};

// `buffer` holds `whole`.
MutableBytes part_of(const Buffer& buffer, ByteRange whole, ByteRange part) {
  return (buffer + (part.begin - whole.begin)).first(part.length());
}

MutableBytes part_of(const Buffer& buffer, BlockRange whole, BlockRange part) {
  return part_of(buffer, bytes_of(whole), bytes_of(part));
}

// Pieces with little between them, as one of a few ranks that take turns in a file writes. It costs
// less to rewrite that too, holes included, and keeps the file in one piece.
bool is_strided(const RangeMap<FileBlock>& pieces) {
  return pieces.count() >= kFewestStridedPieces &&
         pieces.total_length() * kWidestStride >= pieces.span().length();
}

// Long runs of whole blocks go to the device from where they lie. The rest is gathered.
std::vector<Transfer> plan_transfers(FileLayout& layout, const DirtyBytes& dirty) {
  std::vector<Transfer> transfers;
  RangeMap<FileBlock> gathered;
  for (const auto& [range, buffer] : dirty.find()) {
    gathered.assign(blocks_of(range));
    const BlockRange whole = blocks_within(range);
    if (whole.empty()) continue;
    const Buffer start = buffer + (bytes_of(whole).begin - range.begin);
    const uint64_t enough = std::min(WriteGatherer::kSmallBytes, dirty.total_length());
    if (!start.block_aligned() || bytes_of(whole).length() < enough) continue;
    transfers.push_back({whole, start});
    gathered.erase(whole);
  }
  const bool has_partial_blocks = gathered.total_length() * kBlockBytes > dirty.total_length();
  if (transfers.empty() && is_strided(gathered) && has_partial_blocks) {
    if (layout.try_promise(gathered.span())) gathered.assign(gathered.span());
  }
  for (const auto& piece : gathered.find()) transfers.push_back({piece.range, {}});
  return transfers;
}

Result<Buffer> stage(DataPath& path, FileLayout& layout, const DirtyBytes& dirty, FileOffset size,
                     BlockRange blocks) {
  const ByteRange bytes = bytes_of(blocks);
  Buffer buffer = path.buffers.allocate(bytes.length());
  RangeMap<FileBlock> partial;
  for (const ByteRange gap : dirty.gaps(bytes)) {
    if (gap.begin < size) partial.assign(blocks_of(gap));
  }
  TRY(for_each_at_once(path.loop, partial.find(), [&](const auto& piece) {
    const uint64_t offset = (piece.range.begin - blocks.begin) * kBlockBytes;
    return read_blocks(path, layout, piece.range, buffer + offset);
  }));
  if (size < bytes.end) {
    std::ranges::fill(part_of(buffer, bytes, bytes.intersect(ByteRange::from(size))), std::byte{});
  }
  overlay(dirty, bytes, buffer);
  return buffer;
}

}  // namespace

Status read_blocks(DataPath& path, FileLayout& layout, BlockRange blocks, const Buffer& into) {
  TRY(layout.fetch(blocks));
  const auto runs = layout.mapped(blocks);
  FileBlock filled = blocks.begin;
  const auto zero_up_to = [&](FileBlock end) {
    std::ranges::fill(part_of(into, blocks, {filled, end}), std::byte{});
  };
  for (const FileLayout::Run& run : runs) {
    zero_up_to(run.blocks.begin);
    filled = run.blocks.end;
  }
  zero_up_to(blocks.end);
  if (blocks.begin == FileBlock() && (runs.empty() || runs.front().blocks.begin != blocks.begin)) {
    std::ranges::copy(text_bytes(layout.head()), into.data());
  }
  return for_each_at_once(path.loop, runs, [&](const FileLayout::Run& run) {
    return path.ags.read(run.location, part_of(into, blocks, run.blocks));
  });
}

void overlay(const DirtyBytes& dirty, ByteRange range, const Buffer& onto) {
  for (const auto& piece : dirty.find(range)) {
    std::memcpy(part_of(onto, range, piece.range).data(), piece.value.data(), piece.range.length());
  }
}

Status write_blocks(DataPath& path, FileLayout& layout, const DirtyBytes& dirty, FileOffset size,
                    std::set<AgNumber>& written) {
  return for_each_at_once(
      path.loop, plan_transfers(layout, dirty), [&](Transfer& transfer) -> Status {
        const BlockRange blocks = transfer.blocks;
        if (transfer.buffer == Buffer())
          transfer.buffer = TRY(stage(path, layout, dirty, size, blocks));
        return for_each_at_once(path.loop, layout.writable(blocks), [&](const auto& run) -> Status {
          const Buffer start = transfer.buffer + ((run.blocks.begin - blocks.begin) * kBlockBytes);
          Status status = path.ags.write(run.location, {start, run.blocks.length() * kBlockBytes});
          // A write that fails may have been done in part.
          if (status || path.ags.repeats_writes(run.location.ag)) written.insert(run.location.ag);
          TRY(std::move(status));
          layout.mark_written(run.blocks);
          return {};
        });
      });
}

}  // namespace sanfs::client
