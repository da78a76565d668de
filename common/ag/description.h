#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/base/units.h"
#include "common/format/ags.h"

namespace sanfs {

struct MemberDescription {
  UniqueId device;
  uint64_t blocks = 0;
  uint64_t beat = 0;  // The real device's heartbeat is at least this.
  std::string path;   // Where it was last seen: a hint and nothing more.
  bool is_reserved = false;
  MemberState state = MemberState::kSound;
  uint32_t epoch = 0;
  bool is_missing = false;  // The server does without it, so no one may use it.

  [[nodiscard]] bool is_in_use() const { return state != MemberState::kStale && !is_missing; }
  [[nodiscard]] bool is_readable() const { return state == MemberState::kSound && !is_missing; }
};

// Enough to find an AG's devices and join them.
struct AgDescription {
  AgNumber number{};
  std::vector<MemberDescription> members;
  Joining joining = Joining::kLinear;
  bool is_draining = false;
  bool is_offline = false;

  // As much of each as a RAID set uses.
  [[nodiscard]] uint64_t smallest_member_blocks() const {
    return std::ranges::min(members, {}, &MemberDescription::blocks).blocks;
  }
};

}  // namespace sanfs
