#include "mds/space/free_list.h"

namespace sanfs::mds {
namespace {

constexpr uint32_t kSlots = FreeListBlock::kSlots;

Result<BlockAddress> take_node(Transaction& transaction, AgNumber ag) {
  FreeList list(transaction, ag);
  TRY(list.edit_state())->node_count += 1;
  return TRY(list.pop()).block.get();
}

Status give_back_node(Transaction& transaction, Location node) {
  FreeList list(transaction, node.ag);
  TRY(list.edit_state())->node_count -= 1;
  return list.push({node.block, transaction.sequence()});
}

}  // namespace

NodeSource FreeList::node_source() { return {take_node, give_back_node}; }

Result<AgState> FreeList::state() {
  return transaction_.read<AgState>({ag_, kAgSuperblockAddress});
}

Result<AgState*> FreeList::edit_state() {
  return transaction_.edit<AgState>({ag_, kAgSuperblockAddress});
}

Result<std::vector<FreeListEntry>> FreeList::entries() {
  const AgState ag = TRY(state());
  const auto block = TRY(transaction_.read<FreeListBlock>({ag_, ag.free_list}));
  if (ag.free_list_count > kSlots ||
      (ag.free_list_first + ag.free_list_count) % kSlots != ag.free_list_last) {
    return damaged({ag_, kAgSuperblockAddress}, "its free list contradicts itself");
  }
  std::vector<FreeListEntry> found(ag.free_list_count);
  for (size_t index = 0; index < found.size(); ++index) {
    found[index] = block.ring[(ag.free_list_first + index) % kSlots];
  }
  return found;
}

Result<FreeListEntry> FreeList::oldest() {
  const AgState ag = TRY(state());
  if (ag.free_list_count == 0) return damaged({ag_, ag.free_list}, "the free list is empty");
  return TRY(transaction_.read<FreeListBlock>({ag_, ag.free_list}))
      .ring[ag.free_list_first % kSlots];
}

Result<FreeListEntry> FreeList::pop() {
  const FreeListEntry entry = TRY(oldest());
  AgState& ag = *TRY(edit_state());
  ag.free_list_first = (ag.free_list_first + 1) % kSlots;
  ag.free_list_count -= 1;
  return entry;
}

Status FreeList::push(FreeListEntry entry) {
  AgState& ag = *TRY(edit_state());
  if (ag.free_list_count >= kSlots) return damaged({ag_, ag.free_list}, "the free list is full");
  FreeListBlock& block = *TRY(transaction_.edit<FreeListBlock>({ag_, ag.free_list}));
  block.ring[ag.free_list_last % kSlots] = entry;
  ag.free_list_last = (ag.free_list_last + 1) % kSlots;
  ag.free_list_count += 1;
  return {};
}

}  // namespace sanfs::mds
