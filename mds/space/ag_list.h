#pragma once

#include "common/ag/description.h"
#include "common/format/ags.h"
#include "mds/store/transaction.h"

namespace sanfs::mds {

AgDescription description_of(const AgEntry& entry);

// The list of AGs on the metadata device.
class AgList {
 public:
  explicit AgList(Transaction& transaction) : transaction_(transaction) {}

  void format() { transaction_.create<AgListHeader>(header_location()); }

  Result<AgListHeader> header() { return transaction_.read<AgListHeader>(header_location()); }
  Result<AgEntry> entry(AgNumber ag) { return transaction_.read<AgEntry>(entry_location(ag)); }
  Result<AgEntry*> edit(AgNumber ag) { return transaction_.edit<AgEntry>(entry_location(ag)); }

  // Refuses a list that contradicts itself.
  Result<std::vector<AgEntry>> entries();

  // The new AG has nothing free, and awaits a rebuild.
  Status add(const AgDescription& ag);
  // Stores the members and their states, and whether it is being drained.
  Status update(const AgDescription& ag);
  Status remove(AgNumber ag);

  Status set_free_blocks(AgNumber ag, uint64_t blocks);

 private:
  [[nodiscard]] Location header_location() const {
    return {kMetadataDevice, transaction_.geometry().ag_list};
  }
  [[nodiscard]] Location entry_location(AgNumber ag) const {
    return header_location() + (uint64_t{1} + raw(ag));
  }

  Transaction& transaction_;
};

}  // namespace sanfs::mds
