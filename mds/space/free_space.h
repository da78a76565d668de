// The free extents of one AG, in two trees that always hold the same set: by start, to merge
// neighbours and continue files, and by length, to find the best fit. Here a block is a row,
// however many blocks of data that has.
#pragma once

#include "mds/space/free_list.h"

namespace sanfs::mds {

class FreeSpace {
 public:
  using Blocks = Range<BlockAddress>;

  FreeSpace(Transaction& transaction, AgNumber ag)
      : transaction_(transaction), ag_(ag), free_list_(transaction, ag) {}

  // Starts afresh, with nothing free.
  Status format(size_t node_bytes = kBlockBytes);

  // Each of these returns an empty range if it finds nothing.

  // Up to `length` blocks of a free extent that begins at `start`.
  Result<Blocks> take_at(BlockAddress start, uint64_t length);
  // `length` blocks of the shortest extent that has as many.
  Result<Blocks> take_best_fit(uint64_t length);
  // Up to `length` blocks of the longest extent.
  Result<Blocks> take_longest(uint64_t length);

  Status release(Blocks blocks);

  // What is not handed out. Counts what the trees have borrowed for nodes, as they give it back.
  Result<uint64_t> free_rows();
  // Has the next checkpoint write all of its own blocks.
  Status rewrite();

  Tree<ByStartKey> by_start();
  Tree<ByLengthKey> by_length();

 private:
  Status balance_free_list();
  Status top_up_free_list(uint64_t blocks);
  Status trim_free_list();
  Result<Blocks> take_front(Blocks extent, uint64_t length);
  Status merge_in(Blocks blocks);
  Status add(Blocks extent);
  Status remove(Blocks extent);

  Transaction& transaction_;
  AgNumber ag_;
  FreeList free_list_;
};

}  // namespace sanfs::mds
