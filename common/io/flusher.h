#pragma once

#include <mutex>

#include "common/io/block_device.h"
#include "common/io/sync.h"

namespace sanfs {

// Lets callers share a device's flushes, and skips those that would cover nothing. A device may
// drop its cache when a flush fails, so after one failure all later flushes fail too.
class Flusher {
 public:
  // Call it when a write has ended, well or not.
  void note_write() { ++writes_ended_; }

  Status flush(BlockDevice& device) {
    const uint64_t wanted = writes_ended_;
    const std::scoped_lock lock(flushing_);
    if (writes_flushed_ >= wanted) return health_;
    const uint64_t covered = writes_ended_;
    Status flushed = device.flush();
    if (flushed) writes_flushed_ = covered;
    // A device that refuses a fenced initiator has lost nothing by it.
    if (!flushed && flushed.error().code != EBADE) health_ = flushed;
    return flushed ? health_ : flushed;
  }

 private:
  uint64_t writes_ended_ = 0;
  uint64_t writes_flushed_ = 0;
  Status health_;
  Mutex flushing_;
};

}  // namespace sanfs
