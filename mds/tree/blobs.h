#pragma once

#include "common/format/records.h"
#include "mds/store/bitmap.h"

namespace sanfs::mds {

// What is too long for an inode's records: its extended attributes, and the rest of a long target.
// The inode knows each blob's size.
class Blobs {
 public:
  explicit Blobs(Transaction& transaction)
      : tree_(metadata_tree<BlobKey>(transaction, MetadataTree::kBlobs)) {}

  static uint64_t parts_for(uint64_t size) { return divide_up(size, kInlineBytes); }

  Result<std::string> read(InodeNumber inode, BlobKind kind, size_t size);
  Status replace(InodeNumber inode, BlobKind kind, size_t old_size, std::string_view bytes);

 private:
  Tree<BlobKey> tree_;
};

}  // namespace sanfs::mds
