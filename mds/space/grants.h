// Space that clients may write but that is no part of a file yet. It is recorded, so that a crash
// of the server neither loses it nor hands it out again under a client that is still writing.
#pragma once

#include "mds/store/bitmap.h"

namespace sanfs::mds {

class Grants {
 public:
  explicit Grants(Transaction& transaction)
      : transaction_(transaction),
        tree_(metadata_tree<GrantKey>(transaction, MetadataTree::kGrants)) {}

  Status add(ClientId client, AgExtent extent);

  // EINVAL unless all of `extent` is granted to `client`.
  Status remove(ClientId client, AgExtent extent);

  // Of length zero if the client has none.
  Result<AgExtent> any_of(ClientId client);

  Status for_each(absl::FunctionRef<void(ClientId, AgExtent)> visit);

 private:
  Result<AgExtent> at_or_before(ClientId client, Location location);
  Status put(ClientId client, AgExtent extent);
  Status erase(ClientId client, AgExtent extent);

  Transaction& transaction_;
  Tree<GrantKey> tree_;
};

}  // namespace sanfs::mds
