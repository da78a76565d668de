#include "ag-tools/check/inode_check.h"

#include "common/base/text.h"
#include "mds/tree/unfinished.h"

namespace sanfs::tools {
namespace {

template <class Key>
Result<uint64_t> count_records(mds::Transaction& transaction, MetadataTree which) {
  uint64_t count = 0;
  mds::Cursor cursor = TRY(mds::metadata_tree<Key>(transaction, which).first());
  for (; cursor.valid(); ++count) TRY(cursor.next());
  return count;
}

class InodeCheck {
 public:
  InodeCheck(mds::Transaction& transaction, SpaceCheck& space, CheckReport& report)
      : transaction_(transaction), tree_(transaction), space_(space), report_(report) {}

  Status run() {
    const auto unfinished = TRY(mds::Unfinished(transaction_).all());
    unfinished_.insert(unfinished.begin(), unfinished.end());
    TRY(tree_.list_everything([&](const mds::Entry& entry, const mds::Inode* inode) {
      if (mds::parent_of(entry.place) != kHiddenParent) report_.passes(visit_name(entry));
      if (inode != nullptr) report_.passes(visit_inode(*inode));
      return Result<bool>(true);
    }));
    for (const auto& [number, tally] : tallies_) check_counts(number, tally);
    check_reachable();
    TRY(check_ledger());
    return check_side_trees();
  }

 private:
  // What an inode says of itself, and what the names say of it.
  struct Tally {
    uint32_t kind = 0;  // Zero until its records have been seen.
    uint32_t link_count = 0;
    uint64_t entry_count = 0;

    uint32_t named_kind = 0;
    uint32_t names = 0;
    uint32_t subdirectories = 0;
    uint64_t entries = 0;
    InodeNumber parent{};
  };

  Status visit_name(const mds::Entry& entry) {
    const InodeNumber parent = mds::parent_of(entry.place);
    Tally& directory = tallies_[parent];
    ++directory.entries;
    if (S_ISDIR(entry.kind)) ++directory.subdirectories;
    Tally& named = tallies_[entry.number];
    ++named.names;
    named.named_kind = entry.kind;
    named.parent = parent;
    const auto found = TRY(tree_.find(parent, entry.name));
    if (found && found->place.name_hash == entry.place.name_hash) return {};
    return fail(EIO, "the name '{}' in directory {} is out of place, or is there twice", entry.name,
                raw(parent));
  }

  Status visit_inode(mds::Inode inode) {
    const InodeNumber number = inode.number();
    Tally& tally = tallies_[number];
    if (tally.kind != 0) return fail(EIO, "inode {} is stored twice", raw(number));
    tally.kind = inode.home.kind;
    tally.link_count = inode.attributes.link_count;
    tally.entry_count = inode.entry_count;
    ++report_.inodes;
    add_charge(used_, mds::Charge::of(inode.attributes));
    TRY(visit_extents(inode));
    if (inode.attributes.is_symlink()) TRY(tree_.read_target(inode));
    TRY(tree_.read_extended(inode));
    blob_parts_ += mds::Blobs::parts_for(inode.target_blob_bytes()) +
                   mds::Blobs::parts_for(inode.attributes.extended_bytes);
    if (raw(number) < TRY(transaction_.master()).next_inode && tree_.load(number)) return {};
    return fail(EIO, "inode {} cannot be found by its number", raw(number));
  }

  Status visit_extents(mds::Inode& inode) {
    const auto name = [&] { return fmt::format("inode {}", raw(inode.number())); };
    const uint64_t size =
        unfinished_.contains(inode.number()) ? kLargestFileBytes : inode.attributes.size;
    uint64_t blocks = 0;
    LayoutBlock last_end;
    TRY(mds::Layout(transaction_, inode).for_each([&](const Extent& extent) {
      space_.own(extent.space(), name);
      const uint32_t column = Striping::column_of(extent.range.begin);
      if (extent.range.begin < last_end || column >= inode.striping.all_columns() ||
          extent.range.end >
              inode.striping.within(column, extent.unwritten ? kLargestFileBytes : size).end) {
        report_.problem("{} has an extent that overlaps another or lies past its end", name());
      }
      last_end = extent.range.end;
      blocks += extent.range.length();
      if (inode.form == FileForm::kSpilledExtents) ++spilled_extents_;
    }));
    report_.file_blocks += blocks;
    if (inode.attributes.is_file() && !inode.head.empty()) ++blocks;
    if (blocks == inode.attributes.blocks) return {};
    return fail(EIO, "{} has {} blocks, but counts {}", name(), blocks, inode.attributes.blocks);
  }

  void check_counts(InodeNumber number, const Tally& tally) {
    if (tally.kind == 0) {
      report_.problem("inode {} is missing, but there are names of it or in it", raw(number));
      return;
    }
    const uint32_t names = tally.names + (number == kRootInode ? 1 : 0);
    const bool is_directory = S_ISDIR(tally.kind);
    const uint32_t links = is_directory && names > 0 ? 2 + tally.subdirectories : names;
    if (tally.link_count != links || (is_directory && names > 1)) {
      report_.problem("inode {} has {} links, but counts {}", raw(number), links, tally.link_count);
    }
    if (tally.entry_count != tally.entries) {
      report_.problem("inode {} has {} entries, but counts {}", raw(number), tally.entries,
                      tally.entry_count);
    }
    if (tally.names > 0 && tally.named_kind != tally.kind) {
      report_.problem("inode {} is not of the kind that its name says", raw(number));
    }
    if (names == 0 && !unfinished_.contains(number)) {
      report_.problem("inode {} has no name, and would never be freed", raw(number));
    }
  }

  void check_reachable() {
    if (!tallies_.contains(kRootInode)) report_.problem("the root directory is missing");
    std::multimap<InodeNumber, InodeNumber> unreached;  // Directories, by parent.
    for (const auto& [number, tally] : tallies_) {
      if (number != kRootInode && (tally.entries > 0 || (S_ISDIR(tally.kind) && tally.names > 0))) {
        unreached.emplace(tally.parent, number);
      }
    }
    for (std::vector<InodeNumber> reached{kRootInode}; !reached.empty();) {
      const InodeNumber parent = reached.back();
      reached.pop_back();
      while (const auto child = unreached.extract(parent)) reached.push_back(child.mapped());
    }
    for (const auto& [parent, number] : unreached) {
      report_.problem("directory {} cannot be reached from the root", raw(number));
    }
  }

  Status check_ledger() {
    for (const auto& [account, record] : TRY(mds::Ledger(transaction_).corrections(used_))) {
      report_.problem("the ledger is wrong about {} {}, which uses {} in {}", name_of(account.kind),
                      account.id, count_of(record.used_blocks, "block"),
                      count_of(record.used_files, "inode"));
    }
    return {};
  }

  Status check_side_trees() {
    const auto expect = [&](std::string_view what, uint64_t found, uint64_t expected) {
      if (found != expected) report_.problem("{} is {}, but should be {}", what, found, expected);
    };
    expect("the count of inodes", TRY(transaction_.master()).inode_count, report_.inodes);
    expect("the length of the inode index",
           TRY(count_records<InodeKey>(transaction_, MetadataTree::kInodeIndex)), report_.inodes);
    expect("the length of the extent tree",
           TRY(count_records<ExtentKey>(transaction_, MetadataTree::kExtents)), spilled_extents_);
    expect("the length of the tree of blobs",
           TRY(count_records<BlobKey>(transaction_, MetadataTree::kBlobs)), blob_parts_);
    for (const InodeNumber number : unfinished_) {
      if (!tallies_.contains(number))
        report_.problem("unfinished inode {} is missing", raw(number));
    }
    return {};
  }

  mds::Transaction& transaction_;
  mds::DirectoryTree tree_;
  SpaceCheck& space_;
  CheckReport& report_;
  std::set<InodeNumber> unfinished_;
  std::map<InodeNumber, Tally> tallies_;
  mds::Usage used_;
  uint64_t spilled_extents_ = 0;
  uint64_t blob_parts_ = 0;
};

}  // namespace

Status check_inodes(mds::Transaction& transaction, SpaceCheck& space, CheckReport& report) {
  return InodeCheck(transaction, space, report).run();
}

}  // namespace sanfs::tools
