// Makes each tree of the metadata device whole again, with all the records that can still be read.

#include "ag-tools/repair/passes.h"
#include "common/base/range_map.h"
#include "common/base/text.h"

namespace sanfs::tools {
namespace {

using Blocks = RangeMap<BlockAddress>;
constexpr uint64_t kBits = BitmapBlock::kBits;

class TreeRepair {
 public:
  explicit TreeRepair(Repair& repair) : repair_(repair), geometry_(repair.store->geometry()) {}

  Status run() {
    TRY(transact(*repair_.store, [&](mds::Transaction& transaction) -> Status {
      prune(transaction);
      find_cut_off_leaves(transaction);
      return {};
    }));
    TRY(write_bitmap());
    for (const BlockAddress leaf : cut_off_) {
      TRY(transact(*repair_.store, [&](mds::Transaction& step) { return graft(step, leaf); }));
    }
    if (cut_off_.empty()) return {};
    repair_.mended("the records of {} below damaged ones were put back",
                   count_of(cut_off_.size(), "node"));
    return {};
  }

 private:
  [[nodiscard]] Range<BlockAddress> covered_by(uint64_t bitmap_block) const {
    return Range<BlockAddress>::of(geometry_.first_node.get() + (bitmap_block * kBits), kBits)
        .intersect({geometry_.first_node, BlockAddress(geometry_.total_blocks)});
  }
  [[nodiscard]] Location bitmap_at(uint64_t index) const {
    return {kMetadataDevice, geometry_.bitmap.get() + index};
  }

  void prune(mds::Transaction& transaction) {
    const auto keep = [&](Location node) {
      if (node.block >= geometry_.first_node.get())
        used_.assign(Range<BlockAddress>::of(node.block, 1));
    };
    const auto cut = [&](const Error& why) {
      repair_.has_changed_files = true;
      repair_.mended("{}; it was taken out of its tree", why.text());
    };
    for (mds::BTree& tree : mds::all_metadata_trees(transaction)) tree.prune({keep, cut});
  }

  // Null unless it is a leaf of one of our trees.
  mds::PagePointer fetch_leaf(mds::Transaction& transaction, BlockAddress block) const {
    const auto page =
        transaction.fetch({kMetadataDevice, block}, NodeHeader::kMagic, mds::Node::validate);
    if (!page) return nullptr;
    const mds::Node node((*page)->bytes);
    return node.is_leaf() && tree_of(node) < kMetadataTreeCount ? *page : nullptr;
  }
  [[nodiscard]] uint64_t tree_of(const mds::Node& node) const {
    return node.header().root.get() - geometry_.tree_roots.get();
  }

  // Only the bitmap tells them from the leaves that were freed long ago.
  void find_cut_off_leaves(mds::Transaction& transaction) {
    for (uint64_t index = 0; !covered_by(index).empty(); ++index) {
      const auto covered = covered_by(index);
      const auto bitmap = transaction.read<BitmapBlock>(bitmap_at(index));
      if (!bitmap && covered.begin >= used_.span().end) break;
      if (!bitmap) repair_.mended("{}; the trees took its place", bitmap.error().text());
      for (const auto& gap : bitmap ? used_.gaps(covered) : Few<Range<BlockAddress>>()) {
        for (BlockAddress at = gap.begin; at < gap.end; at = at + 1) {
          if (bitmap->used.test(at - covered.begin) && fetch_leaf(transaction, at))
            cut_off_.push_back(at);
        }
      }
      bitmap_blocks_ = index + 1;
    }
    for (const BlockAddress leaf : cut_off_) used_.assign(Range<BlockAddress>::of(leaf, 1));
  }

  Status write_bitmap() {
    for (uint64_t index = 0; index < bitmap_blocks_; ++index) {
      TRY(transact(*repair_.store, [&](mds::Transaction& transaction) -> Status {
        BitmapBlock& bitmap = *transaction.create<BitmapBlock>(bitmap_at(index));
        const auto covered = covered_by(index);
        for (const auto& [run, present] : used_.find(covered)) {
          for (BlockAddress at = run.begin; at < run.end; at = at + 1)
            bitmap.used.flip(at - covered.begin);
        }
        return {};
      }));
    }
    return transact(*repair_.store, [&](mds::Transaction& transaction) -> Status {
      MasterSuperblock& master = *TRY(transaction.edit_master());
      master.free_blocks =
          master.total_blocks - master.first_node.get().value - used_.total_length();
      master.started_bitmap_blocks = bitmap_blocks_;
      master.bitmap_cursor = 0;
      return {};
    });
  }

  Status graft(mds::Transaction& transaction, BlockAddress block) const {
    const mds::PagePointer page = fetch_leaf(transaction, block);
    if (!page) return damaged({kMetadataDevice, block}, "it changed during the repair");
    const mds::PageBytes bytes = page->bytes;
    const mds::Node leaf(bytes);
    TRY(mds::give_back_metadata_block(transaction, page->location));
    return mds::all_metadata_trees(transaction).at(tree_of(leaf)).graft(leaf);
  }

  Repair& repair_;
  const MasterSuperblock& geometry_;
  Blocks used_;
  std::vector<BlockAddress> cut_off_;
  uint64_t bitmap_blocks_ = 0;
};

}  // namespace

Status mend_trees(Repair& repair) { return TreeRepair(repair).run(); }

}  // namespace sanfs::tools
