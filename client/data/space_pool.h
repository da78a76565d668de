#pragma once

#include "client/data/ag_set.h"
#include "client/data/uplink.h"
#include "common/base/range_map.h"

namespace sanfs::client {

// Space that the server has granted to this client and that no file has taken. Small files are cut
// from it one after another, with no round trip. What lies idle goes back.
class SpacePool {
 public:
  SpacePool(Loop& loop, Uplink& server, AgSet& ags);

  // As near to `wanted` as can be had: its place, or else its AG, or else one that is `allowed`;
  // and whole granules up to its length. Only `needed_blocks` are certain to be used, and even
  // those may take several calls.
  Result<AgExtent> take(AgExtent wanted, uint64_t needed_blocks, std::span<const AgNumber> allowed);

  // Takes the rows that `extent` owns. No I/O to them may be in flight.
  void put(AgExtent extent);

  // Returns when the server has all of it.
  void give_back();
  // The server has taken it all.
  void forget() { spare_.clear(); }

 private:
  [[nodiscard]] AgExtent find(AgExtent wanted) const;

  Uplink& server_;
  AgSet& ags_;
  std::map<AgNumber, RangeMap<BlockAddress>> spare_;
  Mutex giving_back_;
  Chore returner_;
};

}  // namespace sanfs::client
