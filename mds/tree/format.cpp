#include "mds/tree/format.h"

#include "mds/space/ag_list.h"
#include "mds/tree/directory_tree.h"

namespace sanfs::mds {
namespace {

constexpr uint64_t kSmallestJournalBlocks = 4 * kMiB / kBlockBytes;
constexpr uint64_t kLargestJournalBlocks = 128 * kMiB / kBlockBytes;
constexpr uint64_t kJournalShare = 16;

MasterSuperblock lay_out(uint64_t total_blocks, const FormatOptions& options, Random& random) {
  MasterSuperblock master{.name = decltype(master.name)(options.name),
                          .name_hash_key = random.next<HashKey>(),
                          .key_fingerprint = options.key_fingerprint,
                          .name_hash_bits = options.name_hash_bits,
                          .total_blocks = total_blocks,
                          .next_inode = raw(kRootInode) + 1,
                          .next_client = raw(kOwnerClaim) + 1};
  BlockAddress next(kDeviceHeaderBlocks);
  const auto region = [&](uint64_t blocks) { return std::exchange(next, next + blocks); };
  master.journal_blocks =
      std::clamp(total_blocks / kJournalShare, kSmallestJournalBlocks, kLargestJournalBlocks);
  master.bitmap = region(divide_up(total_blocks, BitmapBlock::kBits));
  master.journal = region(master.journal_blocks);
  master.ag_list = region(1 + kMostAgs);
  master.tree_roots = region(kTreeRootSlots);
  master.first_node = next;
  master.free_blocks = total_blocks - next.value;
  return master;
}

Status plant_trees(Transaction& transaction, const FormatOptions& options, Timestamp now) {
  AgList(transaction).format();
  for (BTree& tree : all_metadata_trees(transaction)) tree.format();
  Inode root{.attributes = {.mode = S_IFDIR | 0755,
                            .user = options.root_user,
                            .group = options.root_group,
                            .link_count = 2,
                            .accessed = now,
                            .modified = now,
                            .changed = now},
             .striping = {.columns = 0}};
  root.home.number = kRootInode;
  return DirectoryTree(transaction).create_hidden(root);
}

}  // namespace

Status format_metadata_device(World& world, BlockDevice& device, const FormatOptions& options) {
  const MasterSuperblock master = lay_out(device.block_count(), options, world.random);
  TRY(Journal(world.loop, device, options.filesystem, master).format());
  TRY(write_superblocks(device, options.filesystem, kMetadataDevice, master));
  const auto store = TRY(Store::open(world.loop, device, {options.filesystem, kMetadataDevice},
                                     Access::kWrite, Store::kDefaultCachePages));
  TRY(transact(*store, [&](Transaction& transaction) {
    return plant_trees(transaction, options, world.loop.wall_time());
  }));
  return store->checkpoint();
}

}  // namespace sanfs::mds
