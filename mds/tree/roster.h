#pragma once

#include <map>

#include "common/ag/presence.h"
#include "mds/store/bitmap.h"

namespace sanfs::mds {

// For each AG that a client has open, its host's key on each member.
using Reaches = std::map<AgNumber, std::vector<uint64_t>>;

struct Membership {
  Presence presence;
  Duration lease{};
  bool is_evicted = false;
  Reaches reaches;
};

// What the metadata device says of the clients.
class Roster {
 public:
  explicit Roster(Transaction& transaction) : transaction_(transaction) {}

  Result<std::vector<Membership>> all();
  Status put(const Membership& member);
  // Takes one step, and returns true when nothing of the client is left but its grants.
  Result<bool> erase(ClientId client);

  // The files whose blocks a client may overwrite. `add_writer` is false if it was there already.
  Result<std::vector<InodeNumber>> writable_by(ClientId client);
  Result<bool> add_writer(ClientId client, InodeNumber inode);
  Status erase_writer(ClientId client, InodeNumber inode);

  Result<std::vector<std::string>> receipts_of(ClientId client);
  Status put_receipt(ClientId client, uint16_t slot, std::string_view receipt);

 private:
  Tree<ClientKey> clients() {
    return metadata_tree<ClientKey>(transaction_, MetadataTree::kClients);
  }
  Tree<ClientItemKey> items(MetadataTree which) {
    return metadata_tree<ClientItemKey>(transaction_, which);
  }
  Status for_each_item(MetadataTree which, ClientId client,
                       absl::FunctionRef<void(uint64_t item, Bytes value)> visit);

  Transaction& transaction_;
};

}  // namespace sanfs::mds
