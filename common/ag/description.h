#pragma once

#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/base/units.h"

namespace sanfs {

struct MemberDescription {
  UniqueId device;
  uint64_t blocks = 0;
  uint64_t beat = 0;  // The real device's heartbeat is at least this.
  std::string path;   // Where it was last seen: a hint and nothing more.
  bool is_reserved = false;
};

// Enough to find an AG's devices and join them.
struct AgDescription {
  AgNumber number{};
  std::vector<MemberDescription> members;
};

}  // namespace sanfs
