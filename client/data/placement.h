#pragma once

#include <optional>
#include <vector>

#include "client/data/data_path.h"
#include "common/format/striping.h"

namespace sanfs::client {

struct Placement {
  LayoutRange range;           // Whole granules of the first replica.
  uint64_t needed_blocks = 0;  // The rest is a guess.
  // For each replica, the block that would continue it.
  std::array<std::optional<Location>, Striping::kMostReplicas> neighbours;
};

// Those on which such a file can have new blocks now, in order.
std::vector<AgNumber> usable_ags(const AgSet& ags, const Striping& striping);

// Takes space of one length for each replica, each on an AG of its own, and on a target of its own
// if it can. There are fewer only if too few AGs can be reached. The length may be less than is
// needed.
Result<std::vector<AgExtent>> place(DataPath& path, const Striping& striping,
                                    const Placement& wish);

}  // namespace sanfs::client
