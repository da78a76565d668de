// How a FileLayout finds new places for its blocks.

#include <bit>

#include "client/data/file_layout.h"
#include "client/data/placement.h"

namespace sanfs::client {
namespace {

// For the whole file.
constexpr uint64_t kMostPlannedBlocks = 256 * kMiB / kBlockBytes;
// An overwrite of less is not taken for a part of a longer one.
constexpr uint64_t kStreamingBlocks = 128 * kKiB / kBlockBytes;

}  // namespace

// The granules in which some block of `range` has nowhere to be written.
std::vector<LayoutRange> FileLayout::holes(LayoutRange range) const {
  std::vector<LayoutRange> found;
  const AgMap& map = path_.ags.map();
  for (const LayoutRange gap : promised_.gaps(range)) {
    RangeMap<LayoutBlock> in_place;
    for (const Places* places : {&unwritten_, &mapped_, &writing_}) {
      for (const auto& [part, location] : places->find(gap)) {
        can_overwrite(location.ag) && map.takes_data(location.ag) ? in_place.assign(part)
                                                                  : in_place.erase(part);
      }
    }
    for (const LayoutRange hole : in_place.gaps(gap))
      found.push_back(hole.widened(map.granule_blocks()));
  }
  return found;
}

bool FileLayout::try_promise(BlockRange blocks) {
  const uint64_t granule = path_.ags.map().granule_blocks();
  bool complete = knows(blocks.widened(granule));
  for (const Striping::Piece& piece : striping_.split(blocks)) {
    const std::vector<LayoutRange> lacking = holes(piece.range);
    for (const LayoutRange hole : lacking) {
      for (const auto& plan : planned_.find(hole)) {
        const LayoutRange whole = plan.range.narrowed(granule);
        if (whole.empty()) continue;
        for (const LayoutRange copy : copies_of(whole)) {
          give_up(promised_, copy);
          for (const auto& [range, location] : planned_.extract(copy))
            promised_.assign(range, location);
        }
      }
    }
    complete = complete && (lacking.empty() || holes(piece.range).empty());
  }
  return complete;
}

Status FileLayout::plan(BlockRange blocks) {
  const std::scoped_lock lock(planning_);
  TRY(fetch(blocks.widened(path_.ags.map().granule_blocks())));
  if (try_promise(blocks)) return {};
  for (const Striping::Piece& piece : striping_.split(blocks)) {
    if (const auto found = holes(piece.range); !found.empty()) return plan_hole(found.front());
  }
  return {};
}

Status FileLayout::promise(BlockRange blocks) {
  while (!try_promise(blocks)) TRY(plan(blocks));
  return {};
}

std::optional<Location> FileLayout::place_after_neighbour(LayoutBlock block) const {
  if (Striping::index_in_column(block) == 0) return std::nullopt;
  for (const Places* places : {&promised_, &writing_, &mapped_}) {
    const auto before = places->find({block - 1, block});
    if (!before.empty()) return before.front().value + 1;
  }
  return std::nullopt;
}

// A file that grows is expected to double, and so is a long overwrite. One that is written at
// random is expected to fill the stripe unit.
LayoutRange FileLayout::guess_around(LayoutRange hole) const {
  const uint64_t index = Striping::index_in_column(hole.begin);
  const uint64_t most = std::bit_floor(kMostPlannedBlocks / striping_.all_columns());
  const auto ahead = [&](uint64_t so_far) {
    return LayoutRange::of(
        hole.begin,
        std::max(hole.length(), std::min(std::bit_floor(so_far / striping_.replicas), most)));
  };
  LayoutRange guess =
      LayoutRange::of(hole.begin - (index % striping_.unit_blocks), striping_.unit_blocks);
  if (mapped_.overlaps(hole) || unwritten_.overlaps(hole) || writing_.overlaps(hole)) {
    const bool goes_on =
        index > 0 && hole.length() >= kStreamingBlocks &&
        std::ranges::any_of(
            std::array{&promised_, &writing_, &uncommitted_},
            [&](const Places* places) { return places->overlaps({hole.begin - 1, hole.begin}); });
    guess = goes_on ? ahead(new_blocks()) : hole;
  } else {
    if (index == 0 || place_after_neighbour(hole.begin))
      guess = ahead(mapped_.total_length() + promised_.total_length() + writing_.total_length());
    for (const Places* places : {&mapped_, &unwritten_, &writing_})
      guess = guess.intersect(places->gap_around(hole.begin));
  }
  if (planned_.total_length() >= kMostPlannedBlocks) guess = hole;
  for (const Places* places : {&planned_, &promised_})
    guess = guess.intersect(places->gap_around(hole.begin));
  const uint64_t granule = path_.ags.map().granule_blocks();
  return guess.intersect(known_.piece_around(hole.begin))
      .narrowed(granule)
      .hull(LayoutRange::of(hole.begin, granule));
}

Status FileLayout::plan_hole(LayoutRange hole) {
  const LayoutRange guess = guess_around(hole);
  Placement wish{guess, hole.intersect(guess).length()};
  for (size_t replica = 0; const LayoutRange copy : copies_of(guess))
    wish.neighbours.at(replica++) = place_after_neighbour(copy.begin);
  const std::vector<AgExtent> spaces = TRY(place(path_, striping_, wish));

  // Less than was asked for must still reach the hole.
  const LayoutBlock begin = spaces.front().length == guess.length() ? guess.begin : hole.begin;
  const uint64_t length = std::min(spaces.front().length, guess.end - begin);
  for (size_t replica = 0; const LayoutRange copy : copies_of(LayoutRange::of(begin, length))) {
    give_up(planned_, copy);
    if (replica == spaces.size()) continue;
    const AgExtent space = spaces[replica++];
    planned_.assign(copy, space.start);
    path_.space.put({space.start + length, space.length - length});
  }
  return {};
}

}  // namespace sanfs::client
