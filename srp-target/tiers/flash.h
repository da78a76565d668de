#pragma once

#include "srp-target/volumes/disk.h"

namespace sanfs::target {

// The disk that holds a volume's caches. Its first failure makes it unhealthy for good, but later
// calls are still tried, since it may have the only copy of some blocks.
class Flash {
 public:
  explicit Flash(Disk& disk) : disk_(disk) {}

  [[nodiscard]] Range<BlockAddress> area() const { return disk_.free.span(); }
  [[nodiscard]] const Status& health() const { return health_ ? disk_.health() : health_; }

  Status read(BlockAddress first, MutableBytes into) { return note(disk_.read(first, into)); }
  Status write(BlockAddress first, Bytes from) { return note(disk_.write(first, from)); }
  Status flush() { return note(disk_.flush()); }

 private:
  Status note(Status outcome) {
    if (!outcome && health_) health_ = outcome;
    return outcome;
  }

  Disk& disk_;
  Status health_;
};

}  // namespace sanfs::target
