#include "client/data/file_layout.h"

#include <ranges>

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr auto kFirstBlock = LayoutRange::of({}, 1);

}  // namespace

void FileLayout::learn(const wire::Layout& layout, LayoutBlock from, const ByteRanges& leased) {
  if (!from_wire(layout).valid() || knows_all()) return;
  striping_ = from_wire(layout);
  RangeMap<LayoutBlock> news;
  for (const auto& lease : leased.find()) {
    for (const LayoutRange part : striping_.parts(lease.range)) {
      for (const LayoutRange gap :
           known_.gaps(part.intersect({from, LayoutBlock(layout.until())}))) {
        news.assign(gap);
      }
    }
  }
  for (const wire::Extent& sent : layout.extents()) {
    const Extent extent = from_wire(sent);
    for (const auto& [range, present] : news.find(extent.range)) {
      (extent.unwritten ? unwritten_ : mapped_)
          .assign(range, extent.location + (range.begin - extent.range.begin));
    }
  }
  if (news.overlaps(kFirstBlock)) head_ = layout.head();
  for (const auto& piece : news.find()) known_.assign(piece.range);
}

bool FileLayout::knows(BlockRange blocks) const {
  return knows_all() || std::ranges::all_of(striping_.split(blocks), [&](const auto& piece) {
           return std::ranges::all_of(copies_of(piece.range),
                                      [&](LayoutRange copy) { return known_.covers(copy); });
         });
}

Status FileLayout::fetch_from(LayoutBlock from) {
  // The answer may be older than a lease that is granted meanwhile.
  const ByteRanges leased = holding_.readable;
  wire::GetLayout request;
  request.set_inode(raw(inode_));
  request.set_from(from.value);
  learn(TRY(path_.server.call(request)).layout(), from, leased);
  if (known_.covers(LayoutRange::of(from, 1))) return {};
  return fail(EIO, "the layout of inode {} was needed without its lease", raw(inode_));
}

Status FileLayout::fetch(BlockRange blocks) {
  while (!knows(blocks)) {
    for (const Striping::Piece& piece : striping_.split(blocks)) {
      for (const LayoutRange copy : copies_of(piece.range)) {
        const auto unknown = known_.gaps(copy);
        if (!unknown.empty()) TRY(fetch_from(unknown.front().begin));
      }
    }
  }
  return {};
}

Result<FileOffset> FileLayout::seek(ByteRange bytes, bool mapped) {
  const ByteRange whole = bytes_of(blocks_of(bytes));
  FileOffset found = bytes.end;
  for (uint32_t column = 0; column < striping_.columns; ++column) {
    const LayoutRange part = striping_.beyond(column, whole.begin.value)
                                 .intersect(striping_.within(column, found.value));
    const LayoutBlock block = TRY(seek_in_column(part, mapped));
    if (block < part.end) found = striping_.offset_of(block);
  }
  return std::max(found, bytes.begin);
}

Result<LayoutBlock> FileLayout::seek_in_column(LayoutRange range, bool mapped) {
  while (!range.empty()) {
    // How far from here on some copy is mapped, and how far none is.
    uint64_t data = 0;
    uint64_t hole = range.length();
    for (const LayoutRange copy : copies_of(range)) {
      const LayoutBlock at = copy.begin;
      if (known_.piece_around(at).empty()) TRY(fetch_from(at));
      if (at == kFirstBlock.begin && !head_.empty()) data = 1;
      data = std::max(data, mapped_.piece_around(at).end - at);
      hole = std::min({hole, mapped_.gap_around(at).end - at, known_.piece_around(at).end - at});
    }
    if ((data > 0) == mapped) break;
    range.begin = range.begin + std::min(data > 0 ? data : hole, range.length());
  }
  return range.begin;
}

absl::InlinedVector<LayoutRange, Striping::kMostReplicas> FileLayout::copies_of(
    LayoutRange range) const {
  absl::InlinedVector<LayoutRange, Striping::kMostReplicas> copies{range};
  while (copies.size() < striping_.replicas)
    copies.push_back(striping_.in_replica(range, copies.size()));
  return copies;
}

// `range` lies in one stripe unit.
FileLayout::Run FileLayout::run_of(LayoutRange range, Location location) const {
  const FileBlock first(striping_.offset_of(range.begin).value / kBlockBytes);
  return {BlockRange::of(first, range.length()), location, range};
}

Few<FileLayout::Run> FileLayout::runs_in(const Places& places, BlockRange blocks) const {
  Few<Run> runs;
  if (places.empty()) return runs;
  const Few<Striping::Piece> pieces = striping_.split(blocks);
  for (uint32_t replica = 0; replica < striping_.replicas; ++replica) {
    for (const Striping::Piece& piece : pieces) {
      for (const auto& [range, location] : places.find(striping_.in_replica(piece.range, replica)))
        runs.push_back(run_of(range, location));
    }
  }
  return runs;
}

bool FileLayout::has_place(BlockRange blocks) const {
  return !blocks.empty() &&
         std::ranges::any_of(
             std::array{&mapped_, &promised_, &writing_, &unwritten_},
             [&](const Places* places) { return !runs_in(*places, blocks).empty(); });
}

uint64_t FileLayout::count_owned(BlockRange blocks) const {
  const bool has_head =
      blocks.begin == FileBlock() && head_.find_first_not_of('\0') != std::string::npos;
  uint64_t count = has_head ? 1 : 0;
  for (const Places* places : {&mapped_, &unwritten_}) {
    for (const Run& run : runs_in(*places, blocks)) count += run.blocks.length();
  }
  return count;
}

bool FileLayout::can_overwrite(AgNumber ag) const {
  return striping_.replicas == 1 && !path_.ags.map().is_protected(ag);
}

Few<FileLayout::Run> FileLayout::begin_write(BlockRange blocks, bool ends_file) {
  Few<Run> runs;
  const Few<Striping::Piece> pieces = striping_.split(blocks);
  for (const Striping::Piece& piece : pieces) {
    for (const LayoutRange gap : promised_.gaps(piece.range)) {
      uint64_t found = 0;
      for (const Places* places : {&mapped_, &unwritten_}) {
        for (const auto& [range, location] : places->find(gap)) {
          if (can_overwrite(location.ag))
            found += runs.emplace_back(run_of(range, location)).range.length();
        }
      }
      if (found < gap.length()) return {};
    }
  }
  bool is_final = false;
  for (const Striping::Piece& piece : pieces) {
    for (const LayoutRange copy : copies_of(piece.range)) {
      for (const auto& [range, location] : promised_.extract(copy)) {
        writing_.assign(range, location);
        runs.emplace_back(run_of(range, location)).is_new = true;
        is_final = ends_file && !can_overwrite(location.ag);
      }
    }
  }
  // What follows the end of the file in its last granule cannot be written later.
  const LayoutRange last = pieces.back().range;
  if (is_final) {
    for (const LayoutRange copy :
         copies_of({last.end, last.widened(path_.ags.map().granule_blocks()).end}))
      give_up(promised_, copy);
  }
  return runs;
}

bool FileLayout::end_write(BlockRange blocks, std::span<const Run> runs) {
  RangeMap<FileBlock> stored;
  const bool is_whole = std::ranges::all_of(runs, &Run::is_stored);
  for (const Run& run : is_whole ? std::span<const Run>() : runs) {
    if (run.is_stored) stored.assign(run.blocks);
  }
  const bool is_enough = is_whole || stored.covers(blocks);
  for (const Run& run : runs) {
    if (run.is_new) writing_.erase(run.range);
    if (run.is_new && is_enough) supersede(striping_.in_replica(run.range, 0));
  }
  for (const Run& run : runs) {
    if (!is_enough || !run.is_stored) {
      if (run.is_new) path_.space.put(run.space());
    } else if (run.is_new || !unwritten_.extract(run.range).empty()) {
      mapped_.assign(run.range, run.location);
      (run.is_new ? uncommitted_ : converted_).assign(run.range, run.location);
    }
  }
  return is_enough;
}

// A commit that is under way may yet make the old place the file's.
void FileLayout::supersede(LayoutRange range) {
  for (const LayoutRange copy : copies_of(range)) {
    for (const auto& [part, location] : uncommitted_.extract(copy))
      superseded_[location.ag].assign(path_.ags.map().owned_by({location, part.length()}).blocks());
    for (Places* places : {&mapped_, &unwritten_, &converted_}) places->erase(copy);
  }
}

void FileLayout::drop_superseded() {
  for (const auto& [ag, blocks] : std::exchange(superseded_, {})) {
    for (const auto& piece : blocks.find())
      path_.space.put({{ag, piece.range.begin}, piece.range.length()});
  }
}

bool FileLayout::drop_copies_on(const std::set<AgNumber>& ags) {
  if (striping_.replicas == 1) return false;
  RangeMap<LayoutBlock> safe;
  std::vector<Places::Piece> lost;
  for (const Places::Piece& piece : uncommitted_.find()) {
    ags.contains(piece.value.ag) ? lost.push_back(piece)
                                 : safe.assign(striping_.in_replica(piece.range, 0));
  }
  const auto is_safe = [&](const Places::Piece& piece) {
    return safe.covers(striping_.in_replica(piece.range, 0));
  };
  if (!std::ranges::all_of(lost, is_safe)) return false;
  for (const auto& [range, location] : lost) {
    superseded_[location.ag].assign(path_.ags.map().owned_by({location, range.length()}).blocks());
    for (Places* places : {&uncommitted_, &mapped_}) places->erase(range);
  }
  return true;
}

std::vector<Extent> FileLayout::uncommitted_within(uint64_t size_bytes) const {
  std::vector<Extent> extents;
  for (uint32_t column = 0; column < striping_.columns; ++column) {
    const LayoutRange part = striping_.within(column, size_bytes);
    if (part.empty()) break;
    std::set<LayoutBlock> cuts;
    for (const LayoutRange copy : copies_of(part)) {
      for (const auto& piece : uncommitted_.find(copy)) {
        const LayoutRange first = striping_.in_replica(piece.range, 0);
        cuts.insert({first.begin, first.end});
      }
    }
    for (const auto& [begin, end] : std::views::pairwise(cuts)) {
      for (const LayoutRange copy : copies_of({begin, end})) {
        for (const auto& [range, location] : uncommitted_.find(copy))
          extents.push_back({range, location});
      }
    }
    for (const auto& [range, location] : converted_.find(part))
      extents.push_back({range, location, true});
  }
  return extents;
}

void FileLayout::mark_committed(const Extent& extent) {
  Places& places = extent.unwritten ? converted_ : uncommitted_;
  for (const auto& [range, location] : places.find(extent.range)) {
    if (location == extent.location + (range.begin - extent.range.begin)) places.erase(range);
  }
  if (const auto old = superseded_.find(extent.location.ag); old != superseded_.end())
    old->second.erase(path_.ags.map().owned_by(extent.space()).blocks());
}

void FileLayout::give_up(Places& places, LayoutRange range) {
  for (const auto& piece : places.extract(range)) {
    path_.space.put({piece.value, piece.range.length()});
  }
}

void FileLayout::erase(LayoutRange range) {
  for (Places* places : {&planned_, &promised_, &uncommitted_}) give_up(*places, range);
  for (Places* places : {&mapped_, &unwritten_, &converted_}) places->erase(range);
}

void FileLayout::cut(uint64_t size_bytes) {
  if (size_bytes < head_.size()) head_.resize(size_bytes);
  for (const LayoutRange part : striping_.parts(ByteRange::from(FileOffset(size_bytes)))) {
    erase(part);
    known_.assign(part);
  }
}

void FileLayout::forget(ByteRange bytes) {
  if (bytes.begin == FileOffset()) head_.clear();
  drop_superseded();
  for (const LayoutRange part : striping_.parts(bytes)) {
    erase(part);
    known_.erase(part);
  }
}

}  // namespace sanfs::client
