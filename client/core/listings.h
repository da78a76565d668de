// Reads directories from the server. A page of a listing brings its entries' attributes, layouts
// and leases with it, so a program that is going through a directory is also served by reading
// ahead.
#pragma once

#include "client/core/inode_table.h"

namespace sanfs::client {

class Listings {
 public:
  using Page = std::shared_ptr<const DirectoryCache::Page>;

  Listings(DataPath& path, InodeTable& inodes) : path_(path), inodes_(inodes) {}

  // A page that holds what follows the cookie `after`.
  Result<Page> page_after(Inode& directory, uint64_t after);
  static void drop_page(Inode* directory);

  void note_removal(const Inode& directory);
  [[nodiscard]] bool is_removing() const;

  // A lookup or a removal is about to go to the server. True if these have fetched anything.
  bool fetch_for_lookups(Inode& directory);
  bool fetch_for_removals(Inode& directory);
  // The lease on `missed` has been wanting.
  bool fetch_successors(Inode& directory, InodeNumber missed);

 private:
  Result<Page> fetch(Inode& directory, uint64_t after);

  DataPath& path_;
  InodeTable& inodes_;
  uint64_t removals_ = 0;  // In quick succession.
  Instant removed_at_;
  InodeNumber removed_in_{};
};

}  // namespace sanfs::client
