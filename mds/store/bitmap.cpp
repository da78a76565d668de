#include "mds/store/bitmap.h"

#include "common/format/accounts.h"

namespace sanfs::mds {
namespace {

constexpr uint64_t kBits = BitmapBlock::kBits;

constexpr uint64_t kRemovalReserveBlocks = 128;
constexpr uint64_t kLeastReserveBlocks = 512;
constexpr uint64_t kLargestReserveShare = 16;

// At worst each granted block becomes an extent of its own.
constexpr uint64_t kExtentsPerNode = 32;

Location bitmap_block(const MasterSuperblock& master, uint64_t index) {
  return {kMetadataDevice, master.bitmap.get() + index};
}

Failure full() { return fail(ENOSPC, "the metadata device is full"); }

}  // namespace

Result<BlockAddress> take_metadata_block(Transaction& transaction, AgNumber /*unused*/) {
  MasterSuperblock& master = *TRY(transaction.edit_master());
  if (master.free_blocks == 0) return full();
  const uint64_t node_blocks = master.total_blocks - master.first_node.get().value;
  // No block before the cursor has a clear bit.
  for (; master.bitmap_cursor * kBits < node_blocks; master.bitmap_cursor += 1) {
    const Location location = bitmap_block(master, master.bitmap_cursor);
    if (master.bitmap_cursor == master.started_bitmap_blocks) {
      transaction.create<BitmapBlock>(location);
      master.started_bitmap_blocks += 1;
    }
    const size_t bit = TRY(transaction.read<BitmapBlock>(location)).used.first_clear();
    const uint64_t index = (master.bitmap_cursor * kBits) + bit;
    if (bit == kBits || index >= node_blocks) continue;
    TRY(transaction.edit<BitmapBlock>(location))->used.flip(bit);
    master.free_blocks -= 1;
    return master.first_node.get() + index;
  }
  return damaged(bitmap_block(master, 0), "the bitmap has fewer free blocks than are counted");
}

Status give_back_metadata_block(Transaction& transaction, Location location) {
  MasterSuperblock& master = *TRY(transaction.edit_master());
  const uint64_t index = location.block - master.first_node.get();
  BitmapBlock& bitmap = *TRY(transaction.edit<BitmapBlock>(bitmap_block(master, index / kBits)));
  if (!bitmap.used.test(index % kBits)) return damaged(location, "it is both free and in a tree");
  bitmap.used.flip(index % kBits);
  master.free_blocks += 1;
  master.bitmap_cursor = std::min<uint64_t>(master.bitmap_cursor, index / kBits);
  return {};
}

Result<uint64_t> spare_metadata_blocks(Transaction& transaction) {
  const MasterSuperblock master = TRY(transaction.master());
  const uint64_t kept = kLeastReserveBlocks + divide_up(transaction.credits(), kCreditsPerBlock) +
                        std::min(master.reserved_blocks / kExtentsPerNode,
                                 master.total_blocks / kLargestReserveShare);
  return master.free_blocks - std::min<uint64_t>(master.free_blocks, kept);
}

Status require_metadata_room(Transaction& transaction) {
  if (TRY(spare_metadata_blocks(transaction)) == 0) return full();
  return {};
}

Status require_room_to_commit(Transaction& transaction) {
  if (TRY(transaction.master()).free_blocks <= kRemovalReserveBlocks) return full();
  return {};
}

std::array<BTree, kMetadataTreeCount> all_metadata_trees(Transaction& transaction) {
  return {metadata_tree<DirectoryKey>(transaction, MetadataTree::kDirectory),
          metadata_tree<InodeKey>(transaction, MetadataTree::kInodeIndex),
          metadata_tree<ExtentKey>(transaction, MetadataTree::kExtents),
          metadata_tree<BlobKey>(transaction, MetadataTree::kBlobs),
          metadata_tree<InodeKey>(transaction, MetadataTree::kUnfinished),
          metadata_tree<ClientKey>(transaction, MetadataTree::kClients),
          metadata_tree<GrantKey>(transaction, MetadataTree::kGrants),
          metadata_tree<ClientItemKey>(transaction, MetadataTree::kReaches),
          metadata_tree<ClientItemKey>(transaction, MetadataTree::kWriters),
          metadata_tree<ClientItemKey>(transaction, MetadataTree::kReceipts),
          metadata_tree<AccountKey>(transaction, MetadataTree::kAccounts)};
}

}  // namespace sanfs::mds
