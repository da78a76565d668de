#include "client/data/transfer.h"

#include <cstring>

namespace sanfs::client {
namespace {

constexpr size_t kFewestStridedPieces = 4;
constexpr uint64_t kWidestStride = 4;  // In pieces.

struct Transfer {
  BlockRange blocks;
  Buffer buffer;              // Null until it has been staged.
  Few<FileLayout::Run> runs;  // None if it has no place.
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

// Long runs of whole granules go to the device from where they lie. The rest is gathered, with all
// that was promised in its granules.
Few<Transfer> plan_transfers(FileLayout& layout, FileCharges& charges, const DirtyBytes& dirty,
                             FileOffset size, uint64_t granule) {
  Few<Transfer> transfers;
  RangeMap<FileBlock> gathered;
  for (const auto& [range, buffer] : dirty.find()) {
    gathered.assign(blocks_of(range));
    const BlockRange whole = blocks_within(range).narrowed(granule);
    if (whole.empty()) continue;
    const Buffer start = buffer + (bytes_of(whole).begin - range.begin);
    const uint64_t enough = std::min(WriteGatherer::kSmallBytes, dirty.total_length());
    if (!start.block_aligned() || bytes_of(whole).length() < enough) continue;
    transfers.emplace_back(whole, start);
    gathered.erase(whole);
  }
  const bool has_partial_blocks = gathered.total_length() * kBlockBytes > dirty.total_length();
  if (transfers.empty() && is_strided(gathered) && has_partial_blocks) {
    if (charges.try_pay({gathered.span()}) && layout.try_promise(gathered.span()))
      gathered.assign(gathered.span());
  }
  if (granule > 1) {
    for (const auto& piece : gathered.find()) {
      for (const auto& run :
           layout.promised(piece.range.widened(granule).intersect(blocks_of({{}, size}))))
        gathered.assign(run.blocks);
    }
  }
  for (const auto& piece : gathered.find()) transfers.emplace_back(piece.range);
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

// Each row of stripe units turns to the next replica first, and any that fails to the one after.
Status read_copies(DataPath& path, const FileLayout& layout, Few<FileLayout::Run> runs,
                   absl::FunctionRef<Status(const FileLayout::Run&)> read) {
  const Striping& striping = layout.striping();
  std::ranges::stable_sort(runs, {}, [&](const FileLayout::Run& run) {
    const uint64_t turn = (Striping::column_of(run.range.begin) / striping.columns) +
                          raw(layout.inode()) +
                          (Striping::index_in_column(run.range.begin) / striping.unit_blocks);
    return std::pair(path.ags.map().is_troubled(run.location.ag), turn % striping.replicas);
  });
  RangeMap<FileBlock> unread;
  for (const FileLayout::Run& run : runs) unread.assign(run.blocks);
  Status outcome;
  while (!unread.empty()) {
    Few<FileLayout::Run> chosen;
    Few<FileLayout::Run> others;
    for (const FileLayout::Run& run : runs) {
      const auto part = [&](BlockRange blocks) {
        return FileLayout::Run{blocks, run.location + (blocks.begin - run.blocks.begin)};
      };
      for (const BlockRange blocks : unread.gaps(run.blocks)) others.push_back(part(blocks));
      for (const auto& piece : unread.extract(run.blocks)) chosen.push_back(part(piece.range));
    }
    if (!unread.empty()) return outcome;
    runs = std::move(others);
    outcome = for_each_at_once(path.loop, chosen, [&](const FileLayout::Run& run) {
      Status status = read(run);
      if (!status) unread.assign(run.blocks);
      return status;
    });
  }
  return {};
}

}  // namespace

Status read_blocks(DataPath& path, FileLayout& layout, BlockRange blocks, const Buffer& into) {
  TRY(layout.fetch(blocks));
  const auto runs = layout.mapped(blocks);
  const auto read = [&](const FileLayout::Run& run) {
    return path.ags.read(run.location, part_of(into, blocks, run.blocks));
  };
  if (runs.size() == 1 && runs.front().blocks == blocks) return read(runs.front());

  RangeMap<FileBlock> data;
  for (const FileLayout::Run& run : runs) data.assign(run.blocks);
  for (const BlockRange hole : data.gaps(blocks)) {
    std::ranges::fill(part_of(into, blocks, hole), std::byte{});
    if (hole.begin == FileBlock()) std::ranges::copy(text_bytes(layout.head()), into.data());
  }
  return read_copies(path, layout, runs, read);
}

void overlay(const DirtyBytes& dirty, ByteRange range, const Buffer& onto) {
  for (const auto& piece : dirty.find(range)) {
    std::memcpy(part_of(onto, range, piece.range).data(), piece.value.data(), piece.range.length());
  }
}

Status write_blocks(DataPath& path, FileLayout& layout, FileCharges& charges,
                    const DirtyBytes& dirty, FileOffset size, std::set<AgNumber>& written) {
  Few<Transfer> transfers =
      plan_transfers(layout, charges, dirty, size, path.ags.map().granule_blocks());
  // Before any wait, or a later write would count on these promises.
  for (Transfer& transfer : transfers)
    transfer.runs = layout.begin_write(transfer.blocks, bytes_of(transfer.blocks).end >= size);

  return for_each_at_once(path.loop, transfers, [&](Transfer& transfer) -> Status {
    const BlockRange blocks = transfer.blocks;
    Few<FileLayout::Run>& runs = transfer.runs;
    if (runs.empty()) return fail(ENOSPC);
    Status outcome = [&]() -> Status {
      if (transfer.buffer == Buffer())
        transfer.buffer = TRY(stage(path, layout, dirty, size, blocks));
      return for_each_at_once(path.loop, runs, [&](FileLayout::Run& run) {
        const Buffer start = transfer.buffer + ((run.blocks.begin - blocks.begin) * kBlockBytes);
        Status status = path.ags.write(run.location, {start, run.blocks.length() * kBlockBytes});
        // A write that fails may have been done in part.
        if (!status && path.ags.repeats_writes(run.location.ag)) written.insert(run.location.ag);
        run.is_stored = status.has_value();
        return status;
      });
    }();
    // With the mapping, so that no commit has the one without the other.
    for (const FileLayout::Run& run : runs) {
      if (run.is_stored) written.insert(run.location.ag);
    }
    return layout.end_write(blocks, runs) ? Status() : outcome;
  });
}

}  // namespace sanfs::client
