#pragma once

#include "mds/space/ag_table.h"

namespace sanfs::mds {

// Chooses among the AGs, and keeps the AG list's counts.
class Allocator {
 public:
  Allocator(Transaction& transaction, const AgTable& ags) : transaction_(transaction), ags_(ags) {}

  struct Wish {
    AgExtent wanted;
    uint64_t needed_blocks = 0;  // Only these are certain to be used.
    uint64_t least_blocks = 1;
  };

  // Whole rows on one of the `allowed` AGs. Best is what is wanted itself, then as much elsewhere
  // on its AG, then on another. If no AG has such a run it is shorter, and the caller asks again.
  Result<AgExtent> allocate(Wish wish, const std::set<AgNumber>& allowed);
  // Frees the rows that it owns.
  Status release(AgExtent extent);
  [[nodiscard]] AgExtent owned_by(AgExtent extent) const;

 private:
  Result<AgExtent> take_from(AgNumber ag, const Wish& wish, uint64_t enough_blocks);
  [[nodiscard]] const Geometry& geometry_of(AgNumber ag) const {
    return ags_.all().at(ag)->geometry();
  }
  Status change_trees(AgNumber ag, absl::FunctionRef<Status()> change);
  Status update_count(AgNumber ag);

  Transaction& transaction_;
  const AgTable& ags_;
};

}  // namespace sanfs::mds
