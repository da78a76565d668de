#pragma once

#include <vector>

#include "common/base/units.h"

namespace sanfs::client {

// Where in a file this client has been working. A recall gets all that lies between those places,
// so that clients that each work on their own parts settle into leases that they can keep.
class RecentUses {
 public:
  void note(ByteRange range, Instant now);

  // `asked`, and all around it up to the nearest recent uses.
  [[nodiscard]] ByteRange widen(ByteRange asked, Instant now) const;

 private:
  struct Use {
    ByteRange range;
    Instant time;
  };

  std::vector<Use> uses_;
};

}  // namespace sanfs::client
