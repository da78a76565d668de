#include "mds/tree/unfinished.h"

namespace sanfs::mds {

Status Unfinished::add_orphan(InodeNumber inode) {
  return TRY(is_truncated(inode)) ? Status() : tree_.put({inode});
}

Status Unfinished::remove_orphan(InodeNumber inode) {
  return TRY(is_truncated(inode)) ? Status() : tree_.erase({inode});
}

Result<bool> Unfinished::is_truncated(InodeNumber inode) {
  const Cursor cursor = TRY(tree_.find({inode}));
  return cursor.valid() && !cursor.value().empty();
}

Result<std::vector<InodeNumber>> Unfinished::all() {
  std::vector<InodeNumber> numbers;
  Cursor cursor = TRY(tree_.first());
  while (cursor.valid()) {
    numbers.push_back(cursor.key<InodeKey>().inode);
    TRY(cursor.next());
  }
  return numbers;
}

Result<bool> Unfinished::free_past_size(Inode& inode, const AgTable& ags, size_t& budget) {
  Allocator allocator(transaction_, ags);
  const auto beyond = ByteRange::from(FileOffset(inode.attributes.size));
  return Layout(transaction_, inode).free(beyond, allocator, budget);
}

Result<bool> Unfinished::trim_to_size(Inode& inode, const AgTable& ags, size_t& budget) {
  const bool done = TRY(free_past_size(inode, ags, budget));
  TRY(DirectoryTree(transaction_).save(inode));
  if (done)
    TRY(inode.attributes.link_count > 0 ? tree_.erase({inode.number()})
                                        : tree_.put({inode.number()}));
  return done;
}

Result<bool> Unfinished::destroy(InodeNumber number, const AgTable& ags, size_t& budget) {
  DirectoryTree directories(transaction_);
  Inode inode = TRY(directories.load(number));
  if (inode.attributes.is_file()) {
    inode.attributes.size = 0;
    if (!TRY(free_past_size(inode, ags, budget))) {
      TRY(directories.save(inode));
      return false;
    }
  }
  --budget;
  TRY(directories.destroy(inode));
  TRY(tree_.erase({number}));
  return true;
}

}  // namespace sanfs::mds
