#include "mds/space/free_space.h"

namespace sanfs::mds {
namespace {

using Blocks = FreeSpace::Blocks;

// Lengths of the free list. The least covers a split of every level of both trees, twice over.
constexpr uint32_t kLeastSpare = 32;
constexpr uint32_t kUsualSpare = FreeList::kHomeBlocks.length();
constexpr uint32_t kMostSpare = 96;
constexpr uint32_t kPressingSpare = FreeListBlock::kSlots - 64;

constexpr uint64_t kRootCount = 2;
constexpr uint64_t kLongest = std::numeric_limits<uint64_t>::max();

template <class Key>
Blocks extent_at(const Cursor& cursor) {
  if (!cursor.valid()) return {};
  return Blocks::of(cursor.key<Key>().start, cursor.key<Key>().length);
}

}  // namespace

Tree<ByStartKey> FreeSpace::by_start() {
  return {transaction_, {ag_, kByStartRootAddress}, FreeList::node_source()};
}

Tree<ByLengthKey> FreeSpace::by_length() {
  return {transaction_, {ag_, kByLengthRootAddress}, FreeList::node_source()};
}

Status FreeSpace::format(size_t node_bytes) {
  AgState& state = *transaction_.create<AgState>({ag_, kAgSuperblockAddress});
  state = {.free_list = kFreeListAddress,
           .by_start_root = kByStartRootAddress,
           .by_length_root = kByLengthRootAddress,
           .node_count = kRootCount};
  transaction_.create<FreeListBlock>({ag_, kFreeListAddress});
  for (uint64_t index = 0; index < kUsualSpare; ++index) {
    TRY(free_list_.push({FreeList::kHomeBlocks.begin + index}));
  }
  by_start().format(node_bytes);
  by_length().format(node_bytes);
  return {};
}

Result<uint64_t> FreeSpace::free_rows() {
  const AgState state = TRY(free_list_.state());
  return state.free_rows + state.free_list_count + state.node_count - kUsualSpare - kRootCount;
}

Status FreeSpace::rewrite() {
  std::vector<Location> nodes;
  TRY(by_start().check([&](Location node) { nodes.push_back(node); }));
  TRY(by_length().check([&](Location node) { nodes.push_back(node); }));
  for (const Location node : nodes) TRY(transaction_.rewrite(node, NodeHeader::kMagic));
  TRY(transaction_.rewrite({ag_, kFreeListAddress}, FreeListBlock::kMagic));
  return transaction_.rewrite({ag_, kAgSuperblockAddress}, AgState::kMagic);
}

Result<Blocks> FreeSpace::take_at(BlockAddress start, uint64_t length) {
  TRY(balance_free_list());
  const Blocks extent = extent_at<ByStartKey>(TRY(by_start().at_least({start})));
  return take_front(extent.begin == start ? extent : Blocks{}, length);
}

Result<Blocks> FreeSpace::take_best_fit(uint64_t length) {
  TRY(balance_free_list());
  return take_front(extent_at<ByLengthKey>(TRY(by_length().at_least({length}))), length);
}

Result<Blocks> FreeSpace::take_longest(uint64_t length) {
  TRY(balance_free_list());
  return take_front(extent_at<ByLengthKey>(TRY(by_length().at_most({kLongest}))), length);
}

Status FreeSpace::release(Blocks blocks) {
  TRY(balance_free_list());
  return merge_in(blocks);
}

Result<Blocks> FreeSpace::take_front(Blocks extent, uint64_t length) {
  if (extent.empty()) return extent;
  const Blocks taken = Blocks::of(extent.begin, std::min(length, extent.length()));
  TRY(remove(extent));
  if (taken.end < extent.end) TRY(add({taken.end, extent.end}));
  return taken;
}

Status FreeSpace::merge_in(Blocks blocks) {
  const Blocks before = extent_at<ByStartKey>(TRY(by_start().at_most({blocks.begin})));
  const Blocks after = extent_at<ByStartKey>(TRY(by_start().at_least({blocks.begin})));
  if (before.overlaps(blocks) || after.overlaps(blocks)) {
    return damaged({ag_, blocks.begin}, "it is both free and in use");
  }
  for (const Blocks& neighbour : {before, after}) {
    if (neighbour.empty() || (neighbour.end != blocks.begin && neighbour.begin != blocks.end)) {
      continue;
    }
    TRY(remove(neighbour));
    blocks = {std::min(blocks.begin, neighbour.begin), std::max(blocks.end, neighbour.end)};
  }
  return add(blocks);
}

Status FreeSpace::add(Blocks extent) {
  TRY(free_list_.edit_state())->free_rows += extent.length();
  TRY(by_start().put({extent.begin, extent.length()}));
  return by_length().put({extent.length(), extent.begin});
}

Status FreeSpace::remove(Blocks extent) {
  TRY(free_list_.edit_state())->free_rows -= extent.length();
  TRY(by_start().erase({extent.begin, extent.length()}));
  return by_length().erase({extent.length(), extent.begin});
}

// Runs before each operation. If nothing is free the list cannot grow, but then the trees are empty
// and have returned all their nodes to it.
Status FreeSpace::balance_free_list() {
  const uint32_t count = TRY(free_list_.state()).free_list_count;
  if (count < kLeastSpare) return top_up_free_list(kUsualSpare - count);
  if (count > kMostSpare) return trim_free_list();
  return {};
}

Status FreeSpace::top_up_free_list(uint64_t blocks) {
  while (blocks > 0) {
    const Blocks shortest = extent_at<ByLengthKey>(TRY(by_length().first()));
    const Blocks taken = TRY(take_front(shortest, blocks));
    if (taken.empty()) break;
    for (BlockAddress at = taken.begin; at < taken.end; at = at + 1) TRY(free_list_.push({at}));
    blocks -= taken.length();
  }
  return {};
}

// A former node may hold data only after a checkpoint. Before that, replay would write over it.
Status FreeSpace::trim_free_list() {
  for (uint32_t turn = 0; turn < FreeListBlock::kSlots; ++turn) {
    const uint32_t count = TRY(free_list_.state()).free_list_count;
    if (count <= kMostSpare) break;
    const FreeListEntry oldest = TRY(free_list_.oldest());
    const Blocks block = Blocks::of(oldest.block, 1);
    const bool stays = block.overlaps(FreeList::kHomeBlocks);
    if (!stays && oldest.retired > transaction_.checkpointed()) {
      if (count < kPressingSpare || oldest.retired == transaction_.sequence()) break;
      TRY(transaction_.wait_for_checkpoint());
    }
    TRY(free_list_.pop());
    TRY(stays ? free_list_.push(oldest) : merge_in(block));
  }
  return {};
}

}  // namespace sanfs::mds
