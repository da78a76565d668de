// The messages of the SCSI RDMA Protocol, with Linux's extension for immediate data.
#pragma once

#include "common/base/bytes.h"
#include "common/net/link.h"

namespace sanfs::srp {

// Two halves: an extension that the initiator chooses, and the GUID of its port.
struct PortId {
  Big<uint64_t> extension;
  Big<uint64_t> guid;
};

using Cdb = std::array<uint8_t, 16>;

enum class Opcode : uint8_t {
  kLogin = 0x00,
  kManagement = 0x01,
  kCommand = 0x02,
  kLogout = 0x03,
  kLoginAccepted = 0xc0,
  kResponse = 0xc1,
  kLoginRejected = 0xc2,
};

// As flags in a login.
inline constexpr uint16_t kDirectAndIndirect = 0x06;
inline constexpr uint8_t kMultichannel = 0x01;
inline constexpr uint8_t kImmediateData = 0x80;
// What became of the initiator's other channels.
inline constexpr uint8_t kOthersEnded = 0x01;
inline constexpr uint8_t kOthersKept = 0x02;

// In the order that Linux gives it to fit a greeting, which is not the standard's.
struct Login {
  Big<uint64_t> tag;
  Big<uint16_t> formats;
  uint8_t flags = 0;
  Opcode opcode = Opcode::kLogin;
  Big<uint32_t> longest_request;
  PortId initiator;
  PortId target;
  Big<uint16_t> immediate_offset;
  std::array<std::byte, 6> unused{};
};
static_assert(sizeof(Login) == Link::kLargestGreetingBytes);

struct LoginAccepted {
  Opcode opcode = Opcode::kLoginAccepted;
  std::array<std::byte, 3> unused{};
  Big<uint32_t> credits;
  Big<uint64_t> tag;
  Big<uint32_t> longest_request;
  Big<uint32_t> longest_response;
  Big<uint16_t> formats;
  uint8_t flags = 0;
  std::array<std::byte, 17> also_unused{};
  // Reserved in the standard. To a login with a ticket, it shows that this target issued it.
  Big<uint64_t> proof;
};
static_assert(sizeof(LoginAccepted) == 52);

enum class Rejection : uint32_t {
  kUnspecified = 0x10000,
  kOutOfResources = 0x10001,
  kRequestTooLong = 0x10002,
  kUnknownNexus = 0x10003,
  kUnsupportedFormat = 0x10004,
};

struct LoginRejected {
  Opcode opcode = Opcode::kLoginRejected;
  std::array<std::byte, 3> unused{};
  Big<Rejection> reason;
  Big<uint64_t> tag;
  std::array<std::byte, 8> also_unused{};
  Big<uint16_t> formats{kDirectAndIndirect};
  std::array<std::byte, 6> padding{};
};
static_assert(sizeof(LoginRejected) == 32);

enum class Format : uint8_t { kNone, kDirect, kIndirect, kImmediate };
inline constexpr uint8_t kOrderedTask = 2;

// Followed by the descriptor of the data going out to the target, and then that of the data coming
// in.
struct Command {
  Opcode opcode = Opcode::kCommand;
  std::array<std::byte, 4> unused{};
  uint8_t formats = 0;  // Out in the high half, and in in the low.
  uint8_t out_count = 0;
  uint8_t in_count = 0;
  Big<uint64_t> tag;
  Big<uint32_t> also_unused;
  Big<uint64_t> lun;
  uint8_t spare = 0;
  uint8_t attribute = 0;
  uint8_t also_spare = 0;
  uint8_t extra_cdb_bytes = 0;
  Cdb cdb{};
};
static_assert(sizeof(Command) == 48);

struct DirectDescriptor {
  Big<uint64_t> address;
  Big<uint32_t> key;
  Big<uint32_t> length;

  [[nodiscard]] RemoteMemory memory() const { return {address, key}; }
};

// Followed by the first entries of its table, as many as the command counts.
struct IndirectDescriptor {
  DirectDescriptor table;
  Big<uint32_t> length;
};

// The data itself is in the same message, at the offset that the login named.
struct ImmediateDescriptor {
  Big<uint32_t> length;
};

enum class Function : uint8_t {
  kAbortTask = 1,
  kAbortTaskSet = 2,
  kClearTaskSet = 4,
  kResetUnit = 8
};

struct Management {
  Opcode opcode = Opcode::kManagement;
  std::array<std::byte, 7> unused{};
  Big<uint64_t> tag;
  Big<uint32_t> also_unused;
  Big<uint64_t> lun;
  Big<uint16_t> spare;
  Function function{};
  uint8_t also_spare = 0;
  Big<uint64_t> task;
  std::array<std::byte, 8> padding{};
};
static_assert(sizeof(Management) == 48);

// NOLINTNEXTLINE(performance-enum-size)
enum class ManagementResult : uint32_t { kComplete = 0, kUnsupported = 4, kFailed = 5 };

// Followed by a ManagementResult, or by sense data.
struct Response {
  static constexpr uint8_t kHasResult = 0x01;
  static constexpr uint8_t kHasSense = 0x02;
  static constexpr uint8_t kOutOverflow = 0x04;
  static constexpr uint8_t kOutUnderflow = 0x08;
  static constexpr uint8_t kInOverflow = 0x10;
  static constexpr uint8_t kInUnderflow = 0x20;

  Opcode opcode = Opcode::kResponse;
  std::array<std::byte, 3> unused{};
  Big<uint32_t> credits;
  Big<uint64_t> tag;
  Big<uint16_t> also_unused;
  uint8_t flags = 0;
  uint8_t status = 0;
  Big<uint32_t> out_residue;
  Big<uint32_t> in_residue;
  Big<uint32_t> sense_bytes;
  Big<uint32_t> result_bytes;
};
static_assert(sizeof(Response) == 36);

}  // namespace sanfs::srp
