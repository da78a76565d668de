// The table of messages. A message's number on the wire, and its dispatch, derive from it.
#pragma once

#include <cstdint>

#include "admin.pb.h"
#include "pool.pb.h"
#include "sanfs.pb.h"

// clang-format off
#define SANFS_CLIENT_REQUESTS(X) \
  X(Attach, 2)                   \
  X(Goodbye, 3)                  \
  X(Lookup, 4)                   \
  X(Create, 5)                   \
  X(Link, 6)                     \
  X(Remove, 7)                   \
  X(Rename, 8)                   \
  X(SetAttributes, 9)            \
  X(ReadDirectory, 10)           \
  X(ReadLink, 11)                \
  X(Acquire, 12)                 \
  X(GetLayout, 13)               \
  X(Reserve, 14)                 \
  X(GiveBack, 15)                \
  X(Commit, 16)                  \
  X(Truncate, 17)                \
  X(Allocate, 18)                \
  X(Punch, 19)                   \
  X(ReadExtended, 20)            \
  X(SetExtended, 21)             \
  X(NoteReads, 22)               \
  X(SetLock, 23)                 \
  X(TestLock, 24)                \
  X(GetCredits, 25)              \
  X(ReadSuccessors, 26)          \
  X(MarkStale, 27)               \
  X(Locate, 28)                  \
  X(GetAllowance, 29)            \
  X(ReturnAllowances, 30)

// These need no Hello first.
#define SANFS_OPEN_REQUESTS(X) \
  X(Hello, 1)                  \
  X(ListAgs, 64)               \
  X(GetUsage, 65)              \
  X(GetStatus, 66)             \
  X(Inspect, 67)               \
  X(BeginAg, 68)               \
  X(LoadAg, 69)                \
  X(Evict, 70)                 \
  X(SetLayout, 71)             \
  X(FindFiles, 72)             \
  X(SettleClients, 73)         \
  X(BeginRebuild, 74)          \
  X(NoteRebuilt, 75)           \
  X(CopyMetadata, 76)          \
  X(BeginScrub, 77)            \
  X(NoteScrubbed, 78)          \
  X(SetDraining, 79)           \
  X(RemoveAg, 80)              \
  X(GrowMetadata, 81)          \
  X(GetPath, 82)               \
  X(GetPool, 83)               \
  X(GetFreeSpace, 84)          \
  X(SetQuota, 85)              \
  X(ListQuotas, 86)            \
  X(GetActivity, 87)

#define SANFS_NOTICES(X) \
  X(Log, 128)            \
  X(Done, 129)           \
  X(CancelLock, 130)     \
  X(Reclaim, 131)        \
  X(Replayed, 132)       \
  X(NoteMasters, 133)    \
  X(PoolMember, 134)     \
  X(Activity, 135)       \
  X(Renew, 160)          \
  X(Step, 161)           \
  X(Update, 192)         \
  X(Recall, 193)         \
  X(RecallSpace, 194)    \
  X(AgsChanged, 195)     \
  X(Stopping, 196)       \
  X(CatchUp, 197)        \
  X(Durable, 198)        \
  X(Shed, 199)           \
  X(Settle, 200)         \
  X(PoolChanged, 201)    \
  X(ReportPool, 202)     \
  X(QuotasChanged, 203)  \
  X(ReportActivity, 204)

// The requests that must not be carried out twice, and that are answered before they are durable.
// Each has a field in a Change, and rules of the same name at the server.
#define SANFS_CHANGES(X)           \
  X(Create, create)                \
  X(Link, link)                    \
  X(Remove, remove)                \
  X(Rename, rename)                \
  X(SetAttributes, set_attributes) \
  X(SetExtended, set_extended)     \
  X(NoteReads, note_reads)         \
  X(Commit, commit)                \
  X(Truncate, truncate)            \
  X(GiveBack, give_back)
// clang-format on

#define SANFS_REQUESTS(X) SANFS_CLIENT_REQUESTS(X) SANFS_OPEN_REQUESTS(X)

namespace sanfs {

inline constexpr uint32_t kProtocolVersion = 1;
// Bits for what a later release may add, that a peer cannot do without knowing. There are none yet.
inline constexpr uint64_t kKnownFeatures = 0;

enum class MessageKind : uint32_t {  // NOLINT(performance-enum-size)
  kReply = 254,
  kFailure = 255,
#define SANFS_KIND(Name, number) k##Name = (number),
  SANFS_REQUESTS(SANFS_KIND) SANFS_NOTICES(SANFS_KIND)
#undef SANFS_KIND
};

#define SANFS_KIND_OF(Name, number) \
  constexpr MessageKind kind_of(const wire::Name& /*message*/) { return MessageKind::k##Name; }
SANFS_REQUESTS(SANFS_KIND_OF)
SANFS_NOTICES(SANFS_KIND_OF)
#undef SANFS_KIND_OF

constexpr bool has_receipt(MessageKind kind) {
#define SANFS_IS(Name, field) kind == MessageKind::k##Name ||
  return SANFS_CHANGES(SANFS_IS) kind == MessageKind::kReserve;
#undef SANFS_IS
}

// These destroy, evict or lift a limit.
constexpr bool needs_admin(MessageKind kind) {
  using enum MessageKind;
  return kind == kEvict || kind == kBeginRebuild || kind == kNoteRebuilt || kind == kCopyMetadata ||
         kind == kSetDraining || kind == kRemoveAg || kind == kSetQuota;
}

// The low bits of a call's number name the slot for its receipt, which the client uses again once
// it has the answer. Calls without a receipt have slot 0.
inline constexpr unsigned kSlotBits = 16;
constexpr uint16_t slot_of(uint64_t call) { return call % (1U << kSlotBits); }

// In place of the key for a member that a client has not opened.
inline constexpr uint64_t kNotOpen = ~uint64_t{0};

// Bounds on one Commit or GiveBack, which keep each a small transaction.
inline constexpr int kMostCommitFiles = 64;
inline constexpr int kMostExtentsPerRequest = 64;
inline constexpr uint64_t kMostCreditsPerRequest = 4096;
inline constexpr uint32_t kEntriesPerPage = 256;

}  // namespace sanfs
