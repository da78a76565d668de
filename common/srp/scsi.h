// What both ends know of SCSI, from the standards SPC-4 and SBC-3.
#pragma once

#include <optional>

#include "common/base/result.h"
#include "common/srp/messages.h"

namespace sanfs::srp {

enum class Operation : uint8_t {
  kTestUnitReady = 0x00,
  kRequestSense = 0x03,
  kRead6 = 0x08,
  kWrite6 = 0x0a,
  kInquiry = 0x12,
  kModeSense6 = 0x1a,
  kReadCapacity10 = 0x25,
  kRead10 = 0x28,
  kWrite10 = 0x2a,
  kSynchronizeCache10 = 0x35,
  kUnmap = 0x42,
  kModeSense10 = 0x5a,
  kReserveIn = 0x5e,
  kReserveOut = 0x5f,
  kRead16 = 0x88,
  kWrite16 = 0x8a,
  kSynchronizeCache16 = 0x91,
  kServiceIn16 = 0x9e,
  kReportLuns = 0xa0,
  kMaintenanceIn = 0xa3,
  kRead12 = 0xa8,
  kWrite12 = 0xaa,
};

// Of kServiceIn16.
inline constexpr uint8_t kReadCapacity16 = 0x10;

// Any way for a command to end but well, carried as the code of an Error. Its bytes are the status,
// the sense key, and the additional sense code with its qualifier.
enum class Refusal : uint32_t {
  kNotReady = 0x02'02'04'03,
  kWriteError = 0x02'03'0c'00,
  kReadError = 0x02'03'11'00,
  kTargetFailure = 0x02'04'44'00,
  kBadDescriptor = 0x02'05'0e'03,
  kBadListLength = 0x02'05'1a'00,
  kBadOperation = 0x02'05'20'00,
  kOutOfRange = 0x02'05'21'00,
  kBadField = 0x02'05'24'00,
  kMoved = 0x02'05'80'00,  // Our own: the blocks of a spread volume are another member's.
  kNoSuchUnit = 0x02'05'25'00,
  kBadParameter = 0x02'05'26'00,
  kBadRelease = 0x02'05'26'04,
  kCannotSavePages = 0x02'05'39'00,
  kTooManyRegistrations = 0x02'05'55'04,
  kUnitWasReset = 0x02'06'29'03,
  kReservationsPreempted = 0x02'06'2a'03,
  kReservationsReleased = 0x02'06'2a'04,
  kRegistrationPreempted = 0x02'06'2a'05,
  kCapacityChanged = 0x02'06'2a'09,
  kUnitsChanged = 0x02'06'3f'0e,
  kNoSpace = 0x02'07'27'07,
  kBusy = 0x08'00'00'00,
  kConflict = 0x18'00'00'00,
  kQueueFull = 0x28'00'00'00,
  kAborted = 0x40'00'00'00,
};

inline constexpr uint8_t kCheckCondition = 0x02;
inline constexpr uint8_t kUnitAttention = 0x06;

inline Failure refuse(Refusal why) { return fail(static_cast<int>(raw(why))); }
// Null for an errno.
inline std::optional<Refusal> refusal_in(const Error& error) {
  const auto refusal = static_cast<Refusal>(error.code);
  return raw(refusal) >> 24 == 0 ? std::nullopt : std::optional(refusal);
}
constexpr uint8_t status_of(Refusal why) { return raw(why) >> 24; }
constexpr uint8_t sense_key_of(Refusal why) { return (raw(why) >> 16) & 0xff; }

// In the fixed format.
struct Sense {
  uint8_t format = 0x70;
  uint8_t obsolete = 0;
  uint8_t key = 0;
  Big<uint32_t> information;
  uint8_t further_bytes = 10;
  Big<uint32_t> specific;
  Big<uint16_t> code;
  Big<uint32_t> unused;

  static Sense of(Refusal why) { return {.key = sense_key_of(why), .code = raw(why) & 0xffff}; }
};
static_assert(sizeof(Sense) == 18);

// A field of a CDB.
template <class T>
T field(const Cdb& cdb, size_t at) {
  return view_as<Big<T>>(std::as_bytes(std::span(cdb)).subspan(at));
}

template <class T>
void set_field(Cdb& cdb, size_t at, T value) {
  edit_as<Big<T>>(std::as_writable_bytes(std::span(cdb)).subspan(at)) = value;
}

struct Capacity16 {
  Big<uint64_t> last_block;
  Big<uint32_t> block_bytes;
  Big<uint16_t> geometry;
  uint8_t provisioning = 0;
  std::array<std::byte, 17> unused{};
};
static_assert(sizeof(Capacity16) == 32);

enum class ReserveAction : uint8_t {
  kRegister,
  kReserve,
  kRelease,
  kClear,
  kPreempt,
  kPreemptAndAbort,
  kRegisterAnyway
};

enum class ReservationType : uint8_t {
  kNone = 0,
  kWriteExclusive = 1,
  kExclusive = 3,
  kWriteExclusiveToRegistrants = 5,
  kExclusiveToRegistrants = 6,
  kWriteExclusiveByAll = 7,
  kExclusiveByAll = 8,
};

struct ReserveParameters {
  static constexpr uint8_t kOutlastsPowerLoss = 0x01;

  Big<uint64_t> key;
  Big<uint64_t> other_key;
  Big<uint32_t> obsolete;
  uint8_t flags = 0;
  std::array<std::byte, 3> unused{};
};
static_assert(sizeof(ReserveParameters) == 24);

}  // namespace sanfs::srp
