#include "mds/tree/unfinished.h"

namespace sanfs::mds {

Result<std::vector<InodeNumber>> Unfinished::all() {
  std::vector<InodeNumber> numbers;
  Cursor cursor = TRY(tree_.first());
  while (cursor.valid()) {
    numbers.push_back(cursor.key<InodeKey>().inode);
    TRY(cursor.next());
  }
  return numbers;
}

Result<bool> Unfinished::trim_to_size(Inode& inode, const AgTable& ags, size_t& budget) {
  Allocator allocator(transaction_, ags);
  const bool done = TRY(Layout(transaction_, inode).trim(inode.attributes.size, allocator, budget));
  TRY(DirectoryTree(transaction_).save(inode));
  if (done && inode.attributes.link_count > 0) TRY(tree_.erase({inode.number()}));
  return done;
}

Result<bool> Unfinished::destroy(InodeNumber number, const AgTable& ags, size_t& budget) {
  DirectoryTree directories(transaction_);
  Inode inode = TRY(directories.load(number));
  if (inode.attributes.is_file()) {
    inode.attributes.size = 0;
    if (!TRY(trim_to_size(inode, ags, budget))) return false;
  }
  --budget;
  TRY(directories.destroy(inode));
  TRY(tree_.erase({number}));
  return true;
}

Status finish_trimming(Store& store, const AgTable& ags, InodeNumber number) {
  const auto step = [&](Transaction& transaction) -> Result<bool> {
    Inode inode = TRY(DirectoryTree(transaction).load(number));
    size_t budget = Unfinished::kStepBudget;
    return Unfinished(transaction).trim_to_size(inode, ags, budget);
  };
  for (bool done = false; !done;) done = TRY(transact(store, step));
  return {};
}

}  // namespace sanfs::mds
