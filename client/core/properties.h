// Attributes, plain and extended. The caller pins every inode that it passes in, and what a call
// returns or changes is current until the caller next waits.
#pragma once

#include "client/core/delegation.h"
#include "client/core/leases.h"

namespace sanfs::client {

struct AttributeChanges {
  std::optional<uint32_t> mode;
  std::optional<uint32_t> user;
  std::optional<uint32_t> group;
  std::optional<Timestamp> accessed;
  std::optional<Timestamp> modified;
  uint32_t cleared_mode = 0;  // S_ISUID, S_ISGID or both.

  bool operator==(const AttributeChanges&) const = default;
};

struct ExtendedChange {
  std::string name;
  std::optional<std::string> value;  // Without one, the attribute is removed.
  bool must_exist = false;
  bool must_be_new = false;
  uint32_t cleared_mode = 0;
};

class Properties {
 public:
  Properties(Uplink& server, Leases& leases, WriteBehind& write_behind, Delegation& delegation)
      : server_(server), leases_(leases), write_behind_(write_behind), delegation_(delegation) {}

  Result<Attributes> attributes(Inode& inode);
  Status change(Inode& inode, const AttributeChanges& changes);
  Status resize(Inode& file, uint64_t size);

  Result<const ExtendedAttributes*> extended(Inode& inode);
  Status change_extended(Inode& inode, const ExtendedChange& change);

 private:
  Uplink& server_;
  Leases& leases_;
  WriteBehind& write_behind_;
  Delegation& delegation_;
};

}  // namespace sanfs::client
