#pragma once

#include "common/base/range_map.h"
#include "common/protocol/messages.h"

namespace sanfs {

// What one owner has locked of one file. The server and the owner's client each keep it.
struct HeldLocks {
  [[nodiscard]] bool empty() const { return shared.empty() && exclusive.empty(); }
  // Replaces what is held in its range.
  void put(const wire::Lock& lock);

  uint32_t process = 0;
  ByteRanges shared;
  ByteRanges exclusive;
};

}  // namespace sanfs
