#include "mds/space/allocator.h"

#include "mds/space/free_space.h"

namespace sanfs::mds {
namespace {

// No guess takes more than this part of what is free, so that others are seldom left without.
constexpr uint64_t kGuessDivisor = 16;

}  // namespace

Result<AgExtent> Allocator::allocate(AgExtent wanted, uint64_t needed_blocks,
                                     const std::set<AgNumber>& reachable) {
  std::vector<AgNumber> ags = ags_.online();
  std::erase_if(ags, [&](AgNumber ag) { return !reachable.contains(ag); });
  std::ranges::rotate(ags, std::ranges::lower_bound(ags, wanted.start.ag));

  const uint64_t free_blocks = TRY(AgList(transaction_).header()).free_blocks;
  const uint64_t whole_units = std::bit_floor(free_blocks / kGuessDivisor);
  wanted.length = std::max(needed_blocks, std::min(wanted.length, whole_units));
  const AgExtent extent = TRY(choose(wanted, needed_blocks, ags));
  TRY(update_count(extent.start.ag));
  return extent;
}

Result<AgExtent> Allocator::choose(AgExtent wanted, uint64_t needed_blocks,
                                   std::span<const AgNumber> ags) {
  const auto on = [](AgNumber ag, FreeSpace::Blocks blocks) {
    return AgExtent{{ag, blocks.begin}, blocks.length()};
  };
  for (const AgNumber ag : ags) {
    FreeSpace space(transaction_, ag);
    FreeSpace::Blocks blocks;
    if (ag == wanted.start.ag) blocks = TRY(space.take_at(wanted.start.block, wanted.length));
    if (blocks.empty()) blocks = TRY(space.take_best_fit(wanted.length));
    if (!blocks.empty()) return on(ag, blocks);
    blocks = TRY(space.take_longest(wanted.length));
    if (blocks.length() >= needed_blocks) return on(ag, blocks);
    if (!blocks.empty()) TRY(space.release(blocks));
  }
  for (const AgNumber ag : ags) {
    const auto blocks = TRY(FreeSpace(transaction_, ag).take_longest(wanted.length));
    if (!blocks.empty()) return on(ag, blocks);
  }
  return fail(ENOSPC);
}

Status Allocator::release(AgExtent extent) {
  if (!ags_.is_online(extent.start.ag)) return {};  // Its rebuild will find the extent unused.
  TRY(FreeSpace(transaction_, extent.start.ag).release(extent.blocks()));
  return update_count(extent.start.ag);
}

Status Allocator::update_count(AgNumber ag) {
  return AgList(transaction_).set_free_blocks(ag, TRY(FreeSpace(transaction_, ag).free_blocks()));
}

}  // namespace sanfs::mds
