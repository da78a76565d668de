#include "mds/space/allocator.h"

#include "mds/space/free_space.h"

namespace sanfs::mds {
namespace {

// No guess takes more than this part of what is free, so that others are seldom left without.
constexpr uint64_t kGuessDivisor = 16;

}  // namespace

Result<AgExtent> Allocator::allocate(Wish wish, const std::set<AgNumber>& allowed) {
  std::vector<AgNumber> ags;
  for (const auto& [number, ag] : ags_.all()) {
    if (ag->takes_data() && allowed.contains(number)) ags.push_back(number);
  }
  std::ranges::rotate(ags, std::ranges::lower_bound(ags, wish.wanted.start.ag));

  const uint64_t free_blocks = TRY(AgList(transaction_).header()).free_blocks;
  const uint64_t whole_units = std::bit_floor(free_blocks / kGuessDivisor);
  wish.wanted.length = std::max(wish.needed_blocks, std::min(wish.wanted.length, whole_units));
  for (const uint64_t enough : {wish.needed_blocks, wish.least_blocks}) {
    for (const AgNumber ag : ags) {
      AgExtent found;
      TRY(change_trees(ag, [&]() -> Status {
        found = TRY(take_from(ag, wish, enough));
        return {};
      }));
      if (found.length > 0 && !transaction_.is_unreadable(ag)) return found;
    }
  }
  return fail(ENOSPC);
}

// Of length zero if it has no run that continues the file or is long enough.
Result<AgExtent> Allocator::take_from(AgNumber ag, const Wish& wish, uint64_t enough_blocks) {
  const Geometry& geometry = geometry_of(ag);
  FreeSpace space(transaction_, ag);
  const uint64_t count = divide_up(wish.wanted.length, geometry.row_blocks());
  FreeSpace::Blocks rows;
  const auto keep_if = [&](uint64_t blocks) {
    if (rows.empty() || geometry.blocks_of(rows).length() >= blocks) return Status();
    return space.release(std::exchange(rows, {}));
  };
  if (ag == wish.wanted.start.ag) {
    rows = TRY(space.take_at(geometry.rows_of(wish.wanted.blocks()).begin, count));
    TRY(keep_if(wish.least_blocks));
  }
  if (rows.empty()) rows = TRY(space.take_best_fit(count));
  if (rows.empty()) {
    rows = TRY(space.take_longest(count));
    TRY(keep_if(enough_blocks));
  }
  return AgExtent{{ag, geometry.blocks_of(rows).begin}, geometry.blocks_of(rows).length()};
}

AgExtent Allocator::owned_by(AgExtent extent) const {
  return ags_.all().contains(extent.start.ag) ? geometry_of(extent.start.ag).owned_by(extent)
                                              : extent;
}

Status Allocator::release(AgExtent extent) {
  const AgNumber ag = extent.start.ag;
  if (!ags_.is_online(ag)) return {};  // Its rebuild will find the extent unused.
  const FreeSpace::Blocks rows = geometry_of(ag).rows_of(extent.blocks());
  if (rows.empty()) return {};
  return change_trees(ag, [&] { return FreeSpace(transaction_, ag).release(rows); });
}

// An AG whose trees cannot be read is left to its rebuild, and does not fail the transaction.
Status Allocator::change_trees(AgNumber ag, absl::FunctionRef<Status()> change) {
  if (!transaction_.is_unreadable(ag)) {
    Status changed = change();
    if (changed) changed = update_count(ag);
    if (!transaction_.is_unreadable(ag)) return changed;
  }
  TRY(AgList(transaction_).edit(ag))->needs_rebuild = 1;
  return {};
}

Status Allocator::update_count(AgNumber ag) {
  const uint64_t rows = TRY(FreeSpace(transaction_, ag).free_rows());
  return AgList(transaction_).set_free_blocks(ag, rows * geometry_of(ag).row_blocks());
}

}  // namespace sanfs::mds
