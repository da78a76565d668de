#include "mds/tree/format.h"

#include "mds/space/ag_list.h"
#include "mds/tree/directory_tree.h"

namespace sanfs::mds {
namespace {

constexpr uint64_t kSmallestJournalBlocks = 4 * kMiB / kBlockBytes;
constexpr uint64_t kLargestJournalBlocks = 128 * kMiB / kBlockBytes;
constexpr uint64_t kJournalShare = 16;
// The bitmap has room for a device this many times as large, within reason.
constexpr uint64_t kGrowthFactor = 256;
constexpr uint64_t kMostGrowthBlocks = uint64_t{16} * 1024 * kGiB / kBlockBytes;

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
  const uint64_t most_blocks =
      std::max(total_blocks, std::min(total_blocks * kGrowthFactor, kMostGrowthBlocks));
  master.bitmap = region(divide_up(most_blocks, BitmapBlock::kBits));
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

Status format_half(Loop& loop, BlockDevice& device, const FormatOptions& options,
                   const MasterSuperblock& master, const MirrorBlock& mirror, Timestamp now) {
  const Label label{options.filesystem, kMetadataDevice};
  TRY(Journal(loop, device, label.filesystem, master).format());
  TRY(write_mirror(device, label, mirror));
  TRY(write_superblocks(device, label.filesystem, label.ag, master));
  const auto store =
      TRY(Store::open(loop, device, label, Access::kWrite, Store::kDefaultCachePages));
  TRY(transact(*store,
               [&](Transaction& transaction) { return plant_trees(transaction, options, now); }));
  return store->checkpoint();
}

}  // namespace

// The same steps leave the same bytes on each half.
Status format_metadata_device(World& world, BlockDevice& device, const FormatOptions& options,
                              BlockDevice* mirror) {
  using Path = decltype(MirrorBlock::peer_path);
  const uint64_t blocks =
      std::min(device.block_count(), (mirror != nullptr ? *mirror : device).block_count());
  const MasterSuperblock master = lay_out(blocks, options, world.random);
  const Timestamp now = world.loop.wall_time();
  MirrorBlock first{.device = world.random.next<UniqueId>(), .peer_is_stale = 1};
  if (mirror != nullptr) {
    if (std::max(device.name().size(), mirror->name().size()) > MirrorBlock::kLongestPath)
      return fail(ENAMETOOLONG, "the path of each half of a mirror may take {} bytes",
                  MirrorBlock::kLongestPath);
    first = {.device = first.device,
             .peer = world.random.next<UniqueId>(),
             .peer_path = Path(mirror->name())};
    const MirrorBlock second{
        .device = first.peer, .peer = first.device, .peer_path = Path(device.name())};
    TRY(format_half(world.loop, *mirror, options, master, second, now));
  }
  return format_half(world.loop, device, options, master, first, now);
}

}  // namespace sanfs::mds
