#include "client/data/file_layout.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

// For the whole file.
constexpr uint64_t kMostPlannedBlocks = 256 * kMiB / kBlockBytes;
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
           return known_.covers(piece.range);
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
      const auto unknown = known_.gaps(piece.range);
      if (!unknown.empty()) TRY(fetch_from(unknown.front().begin));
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
    const LayoutBlock at = range.begin;
    if (known_.piece_around(at).empty()) TRY(fetch_from(at));
    LayoutRange other = mapped ? mapped_.gap_around(at) : mapped_.piece_around(at);
    if (at == kFirstBlock.begin && !head_.empty()) other = mapped ? LayoutRange() : kFirstBlock;
    if (other.empty()) break;
    range.begin = std::min(other.end, known_.piece_around(at).end);
  }
  return range.begin;
}

void FileLayout::add_runs(const Places& places, BlockRange blocks, std::vector<Run>& runs) const {
  for (const Striping::Piece& piece : striping_.split(blocks)) {
    for (const auto& [range, location] : places.find(piece.range)) {
      const FileBlock first = piece.first + (range.begin - piece.range.begin);
      runs.push_back({BlockRange::of(first, range.length()), location});
    }
  }
}

std::vector<FileLayout::Run> FileLayout::mapped(BlockRange blocks) const {
  std::vector<Run> runs;
  add_runs(mapped_, blocks, runs);
  return runs;
}

std::vector<FileLayout::Run> FileLayout::writable(BlockRange blocks) const {
  std::vector<Run> runs = mapped(blocks);
  add_runs(promised_, blocks, runs);
  if (!unwritten_.empty()) add_runs(unwritten_, blocks, runs);
  return runs;
}

std::vector<LayoutRange> FileLayout::holes(LayoutRange range) const {
  std::vector<LayoutRange> found;
  for (const LayoutRange unmapped : mapped_.gaps(range)) {
    for (const LayoutRange unowned : unwritten_.gaps(unmapped)) {
      std::ranges::copy(promised_.gaps(unowned), std::back_inserter(found));
    }
  }
  return found;
}

bool FileLayout::try_promise(BlockRange blocks) {
  bool complete = knows(blocks);
  for (const Striping::Piece& piece : striping_.split(blocks)) {
    for (const auto& plan : planned_.extract(piece.range)) promised_.assign(plan.range, plan.value);
    complete = complete && holes(piece.range).empty();
  }
  return complete;
}

Status FileLayout::plan(BlockRange blocks) {
  const std::scoped_lock lock(planning_);
  TRY(fetch(blocks));
  if (try_promise(blocks)) return {};
  for (const Striping::Piece& piece : striping_.split(blocks)) {
    if (const auto found = holes(piece.range); !found.empty()) return plan_hole(found.front());
  }
  return {};
}

std::optional<Location> FileLayout::place_after_neighbour(LayoutBlock block) const {
  if (Striping::index_in_column(block) == 0) return std::nullopt;
  for (const Places* places : {&promised_, &mapped_}) {
    const auto before = places->find({block - 1, block});
    if (!before.empty()) return before.front().value + 1;
  }
  return std::nullopt;
}

// A file that grows is expected to double. One that is written at random is expected to fill the
// stripe unit.
LayoutRange FileLayout::guess_around(LayoutRange hole) const {
  const uint64_t index = Striping::index_in_column(hole.begin);
  LayoutRange guess =
      LayoutRange::of(hole.begin - (index % striping_.unit_blocks), striping_.unit_blocks);
  if (index == 0 || place_after_neighbour(hole.begin)) {
    const uint64_t so_far = std::bit_floor(mapped_.total_length() + promised_.total_length());
    const uint64_t most = std::bit_floor(kMostPlannedBlocks / striping_.columns);
    guess = LayoutRange::of(hole.begin, std::max(hole.length(), std::min(so_far, most)));
  }
  if (planned_.total_length() >= kMostPlannedBlocks) guess = hole;
  for (const Places* places : {&planned_, &promised_, &mapped_, &unwritten_}) {
    guess = guess.intersect(places->gap_around(hole.begin));
  }
  return guess.intersect(known_.piece_around(hole.begin));
}

Status FileLayout::plan_hole(LayoutRange hole) {
  const LayoutRange guess = guess_around(hole);
  const AgNumber preferred = path_.ags.nth(striping_.first_ag + Striping::column_of(hole.begin));
  const Location place = place_after_neighbour(guess.begin).value_or(Location{preferred, {}});
  const AgExtent space = TRY(path_.space.take({place, guess.length()}, hole.length()));
  // Less than was asked for must still reach the hole.
  const LayoutBlock begin = space.length == guess.length() ? guess.begin : hole.begin;
  const uint64_t length = std::min(space.length, guess.end - begin);
  planned_.assign(LayoutRange::of(begin, length), space.start);
  path_.space.put({space.start + length, space.length - length});
  return {};
}

void FileLayout::mark_written(BlockRange blocks) {
  for (const Striping::Piece& piece : striping_.split(blocks)) {
    for (const auto& [range, location] : promised_.extract(piece.range)) {
      mapped_.assign(range, location);
      uncommitted_.assign(range, location);
    }
    for (const auto& [range, location] : unwritten_.extract(piece.range)) {
      mapped_.assign(range, location);
      converted_.assign(range, location);
    }
  }
}

std::vector<Extent> FileLayout::uncommitted_within(uint64_t size_bytes) const {
  std::vector<Extent> extents;
  for (const LayoutRange part : striping_.parts({FileOffset(), FileOffset(size_bytes)})) {
    for (const auto& [range, location] : uncommitted_.find(part))
      extents.push_back({range, location});
    for (const auto& [range, location] : converted_.find(part)) {
      extents.push_back({range, location, true});
    }
  }
  return extents;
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
  for (const LayoutRange part : striping_.parts(bytes)) {
    erase(part);
    known_.erase(part);
  }
}

}  // namespace sanfs::client
