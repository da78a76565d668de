// Space on the metadata device, which is all tree nodes.
#pragma once

#include "mds/store/btree.h"

namespace sanfs::mds {

Result<BlockAddress> take_metadata_block(Transaction& transaction, AgNumber /*unused*/ = {});
Status give_back_metadata_block(Transaction& transaction, Location location);

// Some blocks are kept back for commits and removals, which may need a node before they free one.
// The more space clients have been granted, the more they may have to commit. This counts the rest,
// less what has been promised as credits.
Result<uint64_t> spare_metadata_blocks(Transaction& transaction);

inline constexpr uint64_t kCreditsPerBlock = 3;

// Call before adding to the metadata. ENOSPC if that would eat into the reserve.
Status require_metadata_room(Transaction& transaction);

// A commit may use the reserve, except for the part that lets users make room.
Status require_room_to_commit(Transaction& transaction);

template <Packed Key>
Tree<Key> metadata_tree(Transaction& transaction, MetadataTree which) {
  const Location root{kMetadataDevice, transaction.geometry().tree_roots.get() + raw(which)};
  return {transaction, root, {take_metadata_block, give_back_metadata_block}};
}

// Each tree of the metadata device, in the order of MetadataTree.
std::array<BTree, kMetadataTreeCount> all_metadata_trees(Transaction& transaction);

}  // namespace sanfs::mds
