#include "ag-tools/check/space_check.h"

#include "common/base/text.h"
#include "mds/space/free_space.h"
#include "mds/space/grants.h"

namespace sanfs::tools {
namespace {

using FreeExtents = std::vector<std::pair<BlockAddress, uint64_t>>;

template <class Key>
Result<FreeExtents> read_extents(mds::Tree<Key> tree) {
  FreeExtents extents;
  mds::Cursor cursor = TRY(tree.first());
  while (cursor.valid()) {
    extents.emplace_back(cursor.key<Key>().start, cursor.key<Key>().length);
    TRY(cursor.next());
  }
  std::ranges::sort(extents);
  return extents;
}

}  // namespace

void SpaceCheck::add_ag(const AgEntry& entry) {
  Blocks& unowned = unowned_[entry.number];
  const Geometry& geometry =
      geometries_.try_emplace(entry.number, mds::description_of(entry)).first->second;
  unowned.assign(geometry.blocks_of({kByStartRootAddress, mds::FreeList::kHomeBlocks.end}));
  for (const auto& area : geometry.data_areas()) unowned.assign(area);
}

void SpaceCheck::own(AgExtent extent, absl::FunctionRef<std::string()> owner) {
  Blocks& unowned = unowned_[extent.start.ag];
  if (extent.blocks().empty()) report_.problem("{} has an empty extent", owner());
  if (geometries_.contains(extent.start.ag))
    extent = geometries_.at(extent.start.ag).owned_by(extent);
  for (const auto& taken : unowned.gaps(extent.blocks())) {
    report_.problem("{} claims {} from {}, which something else owns or no one may", owner(),
                    count_of(taken.length(), "block"), describe({extent.start.ag, taken.begin}));
  }
  unowned.erase(extent.blocks());
}

void SpaceCheck::own_rows(AgExtent rows, const char* owner) {
  const uint64_t row_blocks =
      geometries_.contains(rows.start.ag) ? geometries_.at(rows.start.ag).row_blocks() : 1;
  own({{rows.start.ag, BlockAddress(rows.start.block.value * row_blocks)},
       rows.length * row_blocks},
      [&] { return owner; });
}

Status SpaceCheck::check_tree(mds::BTree tree, uint64_t& node_count) {
  return tree.check([&](Location node) {
    ++node_count;
    own_rows({node, 1}, "a tree");
  });
}

Status SpaceCheck::check_metadata_device() {
  const MasterSuperblock master = TRY(transaction_.master());
  Blocks& unowned = unowned_[kMetadataDevice];
  unowned.assign(Range<BlockAddress>::of(master.tree_roots, kMetadataTreeCount));
  unowned.assign({master.first_node, BlockAddress(master.total_blocks)});
  uint64_t node_count = 0;
  bool whole = true;
  for (const mds::BTree& tree : mds::all_metadata_trees(transaction_)) {
    whole = report_.passes(check_tree(tree, node_count)) && whole;
  }
  if (!whole) return fail(EIO, "the rest cannot be checked without these trees");
  if (unowned.total_length() != master.free_blocks) {
    report_.problem("the metadata device has {} free, but its superblock counts {}",
                    count_of(unowned.total_length(), "block"), master.free_blocks.get());
  }
  report_.passes(check_bitmap(master));
  return {};
}

Status SpaceCheck::check_bitmap(const MasterSuperblock& master) {
  const Blocks& unowned = unowned_.at(kMetadataDevice);
  const Range<BlockAddress> nodes{master.first_node, BlockAddress(master.total_blocks)};
  for (uint64_t index = 0; index * BitmapBlock::kBits < nodes.length(); ++index) {
    const auto covered = nodes.intersect(
        Range<BlockAddress>::of(nodes.begin + (index * BitmapBlock::kBits), BitmapBlock::kBits));
    BitmapBlock expected;
    for (const auto& used : unowned.gaps(covered)) {
      for (auto at = used.begin; at < used.end; at = at + 1) expected.used.flip(at - covered.begin);
    }
    const Location location{kMetadataDevice, master.bitmap.get() + index};
    BitmapBlock found;
    if (index < master.started_bitmap_blocks) found = TRY(transaction_.read<BitmapBlock>(location));
    if (found.used.bytes != expected.used.bytes) {
      report_.problem("the bitmap in {} does not match the trees", describe(location));
    }
  }
  return {};
}

Status SpaceCheck::check_grants() {
  auto clients = mds::metadata_tree<ClientKey>(transaction_, MetadataTree::kClients);
  std::set<ClientId> holders;
  uint64_t granted_blocks = 0;
  TRY(mds::Grants(transaction_).for_each([&](ClientId client, AgExtent extent) {
    own(extent, [&] { return fmt::format("client {}", raw(client)); });
    holders.insert(client);
    granted_blocks += extent.length;
  }));
  for (const ClientId client : holders) {
    if (TRY(clients.find({client})).valid()) continue;
    report_.problem("space is granted to client {}, which is not recorded", raw(client));
  }
  if (granted_blocks != TRY(transaction_.master()).reserved_blocks) {
    report_.problem("the superblock miscounts the {} granted", count_of(granted_blocks, "block"));
  }
  if (granted_blocks > 0) {
    report_.notes.push_back(fmt::format("{} is reserved for {} that did not unmount",
                                        format_size(granted_blocks * kBlockBytes),
                                        count_of(holders.size(), "client")));
  }
  return {};
}

Status SpaceCheck::check_free_space(const AgEntry& entry) {
  const AgNumber ag = entry.number;
  mds::FreeSpace space(transaction_, ag);
  mds::FreeList free_list(transaction_, ag);
  const AgState state = TRY(free_list.state());
  uint64_t node_count = 0;
  TRY(check_tree(space.by_start(), node_count));
  TRY(check_tree(space.by_length(), node_count));
  for (const FreeListEntry& spare : TRY(free_list.entries())) {
    own_rows({{ag, spare.block}, 1}, "the free list");
  }

  const FreeExtents extents = TRY(read_extents(space.by_start()));
  if (extents != TRY(read_extents(space.by_length()))) {
    report_.problem("the two free-space trees of AG {} differ", raw(ag));
  }
  uint64_t free_rows = 0;
  BlockAddress last_end;
  for (const auto& [start, length] : extents) {
    own_rows({{ag, start}, length}, "the free space");
    if (start == last_end) report_.problem("free extents meet at {}", describe({ag, start}));
    last_end = start + length;
    free_rows += length;
  }
  if (free_rows != state.free_rows || node_count != state.node_count ||
      TRY(space.free_rows()) * geometries_.at(ag).row_blocks() != entry.free_blocks) {
    report_.problem("the counts of AG {} do not match its trees", raw(ag));
  }
  return {};
}

void SpaceCheck::check_nothing_is_lost(AgNumber ag) {
  for (const auto& lost : unowned_.at(ag).find()) {
    report_.problem("nothing owns {} from {}", count_of(lost.range.length(), "block"),
                    describe({ag, lost.range.begin}));
  }
}

}  // namespace sanfs::tools
