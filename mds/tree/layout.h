#pragma once

#include "mds/space/allocator.h"
#include "mds/store/bitmap.h"
#include "mds/tree/inode.h"

namespace sanfs::mds {

// A file's extents, whether they are in its record or have spilled into the extent tree. It changes
// `inode`, which the caller then saves.
class Layout {
 public:
  Layout(Transaction& transaction, Inode& inode)
      : inode_(inode), tree_(metadata_tree<ExtentKey>(transaction, MetadataTree::kExtents)) {}

  // The first `limit` extents that overlap `range`, uncut.
  Result<std::vector<Extent>> read(LayoutRange range, size_t limit);

  Status for_each(absl::FunctionRef<void(const Extent&)> visit);

  // Frees those blocks of the file in every replica.
  Status clear_all_copies(LayoutRange range, Allocator& allocator);
  // Frees whatever `extent` replaces.
  Status map(Extent extent, Allocator& allocator);

  // `extent` must be unwritten, and is not any more.
  Status mark_written(Extent extent);

  // The head counts as a block, since programs take a file that has none for one long hole.
  void set_head(std::string bytes);

  // Frees the granules that lie wholly within `bytes`, counting each extent against `budget`, and
  // zeroes that part of the head. True when none is left.
  Result<bool> free(ByteRange bytes, Allocator& allocator, size_t& budget,
                    uint64_t granule_blocks = 1);

 private:
  // These return what they took out.
  Result<std::vector<Extent>> unmap(LayoutRange range, size_t limit);
  Result<size_t> release(LayoutRange range, size_t limit, Allocator& allocator);

  Status insert(Extent extent);
  Status put(const Extent& extent);
  Status erase(const Extent& extent);
  [[nodiscard]] ExtentKey key_of(LayoutBlock start) const { return {inode_.number(), start}; }

  Inode& inode_;
  Tree<ExtentKey> tree_;
};

}  // namespace sanfs::mds
