// How the memory pool's members and its manager speak of its blocks.
#pragma once

#include "common/protocol/lease.h"
#include "common/protocol/messages.h"

namespace sanfs {

// So that no block of the pool lies under two leases.
inline constexpr uint64_t kPoolBlockBytes = Portion::kUnitBytes;
// An answer to Locate covers at most this much of a file.
inline constexpr uint64_t kLocatedBytes = 256 * kPoolBlockBytes;
// In one grant or one release. The rest are forgotten.
inline constexpr size_t kMostMastersHandedOver = 4096;

// Random, for each run of a mount.
enum class MemberId : uint64_t {};

// One name never stands for two contents.
struct BlockName {
  InodeNumber inode{};
  FileOffset offset;
  uint32_t length = 0;
  uint64_t version = 0;

  [[nodiscard]] ByteRange bytes() const { return ByteRange::of(offset, length); }
  bool operator==(const BlockName&) const = default;
};

// In a member's region: the slot of a block's header, and the offset of its body.
struct Place {
  MemberId member{};
  uint32_t slot = 0;
  uint64_t offset = 0;

  [[nodiscard]] bool exists() const { return member != MemberId(); }
  bool operator==(const Place&) const = default;
};

struct Master {
  BlockName name;
  Place place;
};

void to_wire(const Place& place, wire::Place* out);
void to_wire(const Master& master, wire::Master* out);
Place from_wire(const wire::Place& place);
Master from_wire(const wire::Master& master);

}  // namespace sanfs
