// The AG list on the metadata device, and the free-space structures on each AG.
#pragma once

#include "common/format/superblocks.h"

namespace sanfs {

inline constexpr size_t kMostAgs = 1024;
inline constexpr size_t kMostMembers = 32;

// The entry of AG n lies n + 1 blocks after this header.
struct AgListHeader {
  static constexpr Magic kMagic = Magic::kAgListHeader;

  Big<uint64_t> ag_count;
  Big<uint64_t> total_blocks;
  Big<uint64_t> free_blocks;
  PackedBits<kMostAgs> used_slots;
};
static_assert(sizeof(AgListHeader) == 152);

enum class MemberState : uint32_t {  // NOLINT(performance-enum-size)
  kSound,
  kRebuilding,  // Written, and not read.
  kStale,       // It has missed a write, and is neither.
};

struct MemberEntry {
  UniqueId device;
  Big<uint64_t> blocks;
  Big<uint64_t> beat;  // The member's heartbeat was at least this. A copy made earlier shows less.
  Big<MemberState> state;
  Big<uint32_t> epoch;  // Rises whenever a rebuild onto this place begins.
};
static_assert(sizeof(MemberEntry) == 40);

struct AgEntry {
  static constexpr Magic kMagic = Magic::kAgEntry;
  static constexpr size_t kPathsBytes = 2716;

  Big<AgNumber> number;
  Big<uint32_t> needs_rebuild;  // 1 if the AG's trees may have missed a change.
  Big<uint32_t> member_count;   // 0 once the AG has been removed.
  Big<Joining> joining;
  Big<uint64_t> total_blocks;  // What files can use.
  Big<uint64_t> free_blocks;
  std::array<MemberEntry, kMostMembers> members;
  Big<uint32_t> is_draining;
  BookmarkRecord rebuilt;
  std::array<char, kPathsBytes> paths{};  // Where each member was added from, ended by a zero.
};
static_assert(sizeof(AgEntry) == kBlockBodyBytes);

// What follows counts in rows, which on a parity set are several blocks long. Each of these
// structures has a row to itself and is mirrored there. These rows lie in the members' headers.
inline constexpr BlockAddress kAgSuperblockAddress{310};
inline constexpr BlockAddress kFreeListAddress{259};
inline constexpr BlockAddress kByStartRootAddress{260};
inline constexpr BlockAddress kByLengthRootAddress{261};

// The ASB.
struct AgState {
  static constexpr Magic kMagic = Magic::kAgSuperblock;

  Big<uint32_t> free_list_first;
  Big<uint32_t> free_list_last;  // The slot after the newest entry.
  Big<uint32_t> free_list_count;
  Big<BlockAddress> free_list;
  Big<BlockAddress> by_start_root;
  Big<BlockAddress> by_length_root;
  Big<uint64_t> free_rows;   // What each of the two trees holds.
  Big<uint64_t> node_count;  // The rows that both trees take up.
};
static_assert(sizeof(AgState) == 52);

struct FreeListEntry {
  Big<BlockAddress> block;
  Big<Sequence> retired;  // The transaction in which it stopped being a tree node, if it was one.
};

struct FreeListBlock {
  static constexpr Magic kMagic = Magic::kFreeList;
  static constexpr uint32_t kSlots = kBlockBodyBytes / sizeof(FreeListEntry);

  std::array<FreeListEntry, kSlots> ring;
};
static_assert(sizeof(FreeListBlock) == kBlockBodyBytes);

// The records of the free-space trees are all key.
struct ByStartKey {
  Big<BlockAddress> start;
  Big<uint64_t> length;
};

struct ByLengthKey {
  Big<uint64_t> length;
  Big<BlockAddress> start;
};
static_assert(sizeof(ByStartKey) == 16 && sizeof(ByLengthKey) == 16);

}  // namespace sanfs
