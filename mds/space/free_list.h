// An AG's ring of spare blocks, from which its two free-space trees take their nodes and to which
// they return them. The trees thus never allocate from themselves in the middle of a change.
#pragma once

#include "common/format/ags.h"
#include "mds/store/btree.h"

namespace sanfs::mds {

class FreeList {
 public:
  // A new list holds these blocks, which lie in the members' headers and never hold data.
  static constexpr auto kHomeBlocks = Range<BlockAddress>::of(kByLengthRootAddress + 1, 48);
  static_assert(kHomeBlocks.end == kAgSuperblockAddress);

  FreeList(Transaction& transaction, AgNumber ag) : transaction_(transaction), ag_(ag) {}

  static NodeSource node_source();

  Result<AgState> state();
  Result<AgState*> edit_state();

  // Oldest first.
  Result<std::vector<FreeListEntry>> entries();
  Result<FreeListEntry> oldest();
  Result<FreeListEntry> pop();
  Status push(FreeListEntry entry);

 private:
  Transaction& transaction_;
  AgNumber ag_;
};

}  // namespace sanfs::mds
