#pragma once

#include "ag-tools/check/check.h"
#include "common/ag/geometry.h"
#include "common/base/range_map.h"
#include "mds/space/ag_list.h"
#include "mds/store/btree.h"

namespace sanfs::tools {

// Proves that every block has exactly one owner.
class SpaceCheck {
 public:
  SpaceCheck(mds::Transaction& transaction, CheckReport& report)
      : transaction_(transaction), report_(report) {}

  // Before any block of the AG is owned.
  void add_ag(const AgEntry& entry);

  // `owner` is asked for a name only if something is wrong.
  void own(AgExtent extent, absl::FunctionRef<std::string()> owner);

  Status check_metadata_device();
  Status check_grants();
  Status check_free_space(const AgEntry& entry);

  // After every owner has been seen.
  void check_nothing_is_lost(AgNumber ag);

 private:
  using Blocks = RangeMap<BlockAddress>;

  void own_rows(AgExtent rows, const char* owner);
  Status check_tree(mds::BTree tree, uint64_t& node_count);
  Status check_bitmap(const MasterSuperblock& master);

  mds::Transaction& transaction_;
  CheckReport& report_;
  std::map<AgNumber, Blocks> unowned_;
  std::map<AgNumber, Geometry> geometries_;
};

}  // namespace sanfs::tools
