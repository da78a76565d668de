// Space on the metadata device, which is all tree nodes.
#pragma once

#include "mds/store/btree.h"

namespace sanfs::mds {

Result<BlockAddress> take_metadata_block(Transaction& transaction, AgNumber /*unused*/ = {});
Status give_back_metadata_block(Transaction& transaction, Location location);

// Blocks kept back for removals and commits, which may need a node before they free one.
inline constexpr uint64_t kMetadataReserveBlocks = 512;

// Call before adding to the metadata. ENOSPC if that would eat into the reserve.
Status require_metadata_room(Transaction& transaction);

template <Packed Key>
Tree<Key> metadata_tree(Transaction& transaction, MetadataTree which) {
  const Location root{kMetadataDevice, transaction.geometry().tree_roots.get() + raw(which)};
  return {transaction, root, {take_metadata_block, give_back_metadata_block}};
}

// Each tree of the metadata device, in the order of MetadataTree.
std::array<BTree, kMetadataTreeCount> all_metadata_trees(Transaction& transaction);

}  // namespace sanfs::mds
