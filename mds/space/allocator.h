#pragma once

#include "mds/space/ag_table.h"

namespace sanfs::mds {

// Chooses among the AGs, and keeps the AG list's counts.
class Allocator {
 public:
  Allocator(Transaction& transaction, const AgTable& ags) : transaction_(transaction), ags_(ags) {}

  // One extent on one of the `reachable` AGs. Best is `wanted` itself, then as much elsewhere on
  // its AG, then on another. If no AG has such a run it is shorter, and the caller asks again. Only
  // `needed_blocks` of the length are certain to be used.
  Result<AgExtent> allocate(AgExtent wanted, uint64_t needed_blocks,
                            const std::set<AgNumber>& reachable);

  Status release(AgExtent extent);

 private:
  Result<AgExtent> choose(AgExtent wanted, uint64_t needed_blocks, std::span<const AgNumber> ags);
  Status update_count(AgNumber ag);

  Transaction& transaction_;
  const AgTable& ags_;
};

}  // namespace sanfs::mds
