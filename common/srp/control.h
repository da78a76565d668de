// How programs name a volume, and ask a target about it.
#pragma once

#include "common/net/address.h"
#include "common/protocol/caller.h"
#include "target.pb.h"

namespace sanfs::srp {

inline constexpr uint16_t kDefaultTargetPort = 7420;
inline constexpr std::string_view kScheme = "srp://";

// The first byte on a stream to a target says what it is for.
enum class Service : uint8_t { kControl = 1, kSrp = 2 };

Result<std::unique_ptr<Stream>> open_service(const Dialer& target, Service service);
Result<std::unique_ptr<Caller>> call_target(Loop& loop, const Dialer& target);

// "[srp://]HOST[:PORT][/]".
Result<Address> parse_target(std::string_view text);

struct VolumeAddress {
  Address target;
  std::string volume;

  // "srp://HOST[:PORT]/VOLUME".
  static Result<VolumeAddress> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

inline bool is_volume_address(std::string_view path) { return path.starts_with(kScheme); }

// "0002:c903:000e:0b73", as RDMA tools print it. The colons are optional, and so is "0x".
Result<uint64_t> parse_guid(std::string_view text);
std::string format_guid(uint64_t guid);

}  // namespace sanfs::srp

// clang-format off
#define SANFS_TARGET_REQUESTS(X) \
  X(OpenVolume, 96)              \
  X(ListVolumes, 97)             \
  X(CreateVolume, 98)            \
  X(GrowVolume, 99)              \
  X(RemoveVolume, 100)           \
  X(SetGrant, 101)               \
  X(AddDisk, 102)                \
  X(AttachTiers, 103)            \
  X(DetachTiers, 104)            \
  X(GetTierStats, 105)           \
  X(SetGroup, 106)               \
  X(LocateVolume, 107)           \
  X(CreateShare, 108)            \
  X(ChangeSpread, 109)           \
  X(LendBlocks, 110)             \
  X(ReceiveBlocks, 111)          \
  X(GiveBlocks, 112)
// clang-format on

namespace sanfs::wire {

#define SANFS_KIND_OF(Name, number) \
  constexpr MessageKind kind_of(const Name& /*message*/) { return MessageKind{number}; }
SANFS_TARGET_REQUESTS(SANFS_KIND_OF)
#undef SANFS_KIND_OF

}  // namespace sanfs::wire
