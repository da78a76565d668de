// Inodes that still own what they should not: those with no name left, and files with extents past
// their size. Freeing that can take many transactions, so they are listed, and a crash resumes it.
#pragma once

#include "mds/tree/directory_tree.h"
#include "mds/tree/layout.h"

namespace sanfs::mds {

class Unfinished {
 public:
  // Extents and inodes that one transaction frees.
  static constexpr size_t kStepBudget = 32;

  explicit Unfinished(Transaction& transaction)
      : transaction_(transaction),
        tree_(metadata_tree<InodeKey>(transaction, MetadataTree::kUnfinished)) {}

  Status add_orphan(InodeNumber inode);
  Status remove_orphan(InodeNumber inode);
  // An orphan may have blocks past its size by right, so these are marked.
  Status add_truncated(InodeNumber inode) { return tree_.put({inode}, packed_bytes(uint8_t{1})); }
  Result<bool> is_truncated(InodeNumber inode);
  Result<std::vector<InodeNumber>> all();

  // Each does what `budget` allows for a listed inode, and returns true when it has finished.
  Result<bool> trim_to_size(Inode& inode, const AgTable& ags, size_t& budget);
  Result<bool> destroy(InodeNumber number, const AgTable& ags, size_t& budget);

 private:
  Result<bool> free_past_size(Inode& inode, const AgTable& ags, size_t& budget);

  Transaction& transaction_;
  Tree<InodeKey> tree_;
};

}  // namespace sanfs::mds
