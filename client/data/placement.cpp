#include "client/data/placement.h"

#include <algorithm>

namespace sanfs::client {
namespace {

using Ags = std::vector<AgNumber>;

// From the AGs that pass `is_better`, or if they are full, from the others too.
Result<AgExtent> take_copy(DataPath& path, const Ags& left,
                           absl::FunctionRef<bool(AgNumber)> is_better,
                           std::optional<Location> neighbour, AgExtent wanted,
                           uint64_t needed_blocks) {
  const auto take = [&](const Ags& allowed) {
    const auto next = std::ranges::lower_bound(allowed, wanted.start.ag);
    Location start{next == allowed.end() ? allowed.front() : *next, {}};
    if (neighbour && std::ranges::contains(allowed, neighbour->ag)) start = *neighbour;
    return path.space.take({start, wanted.length}, needed_blocks, allowed);
  };
  Ags better = left;
  std::erase_if(better, std::not_fn(is_better));
  if (better.empty() || better.size() == left.size()) return take(left);
  auto space = take(better);
  return space || space.error().code != ENOSPC ? space : take(left);
}

}  // namespace

std::vector<AgNumber> usable_ags(const AgSet& ags, const Striping& striping) {
  Ags usable = striping.allowed(ags.map().kept());
  std::erase_if(usable, [&](AgNumber ag) { return !ags.reaches(ag) || !ags.map().takes_data(ag); });
  return usable;
}

Result<std::vector<AgExtent>> place(DataPath& path, const Striping& striping,
                                    const Placement& wish) {
  Ags usable = usable_ags(path.ags, striping);
  if (usable.size() < striping.replicas) {
    std::ignore = path.ags.rescan();  // One may just have been added.
    usable = usable_ags(path.ags, striping);
  }
  if (usable.empty()) return fail(path.ags.map().kept().empty() ? ENOSPC : EIO);

  const AgMap& map = path.ags.map();
  std::vector<AgExtent> copies;
  const auto is_better = [&](AgNumber ag) {
    return !map.is_troubled(ag) && std::ranges::none_of(copies, [&](const AgExtent& copy) {
      return map.share_target(copy.start.ag, ag);
    });
  };
  uint64_t length = wish.range.length();
  Status outcome;
  for (Ags left = usable; outcome && copies.size() < striping.replicas && !left.empty();) {
    const size_t turn = striping.turn_of(striping.in_replica(wish.range, copies.size()).begin);
    const auto space = take_copy(path, left, is_better, wish.neighbours.at(copies.size()),
                                 {{usable[turn % usable.size()], {}}, length},
                                 std::min(length, wish.needed_blocks));
    if (space) std::erase(left, copies.emplace_back(*space).start.ag);
    length = space ? space->length : 0;
    if (length == 0) outcome = space ? fail(ENOSPC) : fail(space.error());
  }
  for (AgExtent& copy : copies) {
    path.space.put({copy.start + length, copy.length - length});
    copy.length = length;
  }
  TRY(outcome);
  return copies;
}

}  // namespace sanfs::client
