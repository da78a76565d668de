// The blocks that say what a device is and who runs on it. They lie at the same addresses on the
// metadata device and on every member of an AG.
#pragma once

#include <optional>

#include "common/base/hash.h"
#include "common/format/block.h"

namespace sanfs {

inline constexpr uint32_t kFormatVersion = 1;

// The first mebibyte is left alone, for partition tables and labels.
inline constexpr BlockAddress kSuperblockAddress{256};
inline constexpr BlockAddress kOwnerAddress{257};
inline constexpr BlockAddress kProbeAddress{258};  // Scratch, to tell two paths from two copies.
inline constexpr std::array kMirrorAddresses{BlockAddress(259), BlockAddress(510)};
inline constexpr BlockAddress kSuperblockCopyAddress{511};  // As formatted: counts go stale.
inline constexpr uint64_t kDeviceHeaderBlocks = 512;

// Both kinds of superblock start with this.
struct FormatVersion {
  Big<uint32_t> version = kFormatVersion;
  Big<uint32_t> block_bytes = kBlockBytes;
  Big<uint64_t> compatible_features;    // May be ignored.
  Big<uint64_t> read_only_features;     // May be ignored by a program that only reads.
  Big<uint64_t> incompatible_features;  // Must be understood.
};
static_assert(sizeof(FormatVersion) == 32);

// The trees of the metadata device. Their roots follow each other and never move.
enum class MetadataTree : uint8_t {
  kDirectory,
  kInodeIndex,
  kExtents,
  kBlobs,
  kUnfinished,
  kClients,
  kGrants,
  kReaches,
  kWriters,
  kReceipts,
  kAccounts,
};
inline constexpr uint64_t kMetadataTreeCount = 11;
inline constexpr uint64_t kTreeRootSlots = 16;

enum class MountState : uint32_t {  // NOLINT(performance-enum-size)
  kClean,
  kMounted,      // From a server's start until its clean stop.
  kUnderRepair,  // No server may start.
};

// How far a walk over all files has come.
struct BookmarkRecord {
  Big<InodeNumber> inode;
  Big<FileOffset> offset;
};

enum class Copies : uint32_t {  // NOLINT(performance-enum-size)
  kNeverAsked,                  // No layout has had replicas.
  kComplete,
  kLacking,   // Some block has fewer than its layout asks for.
  kScrubbing  // It had, when the scrub that is under way began.
};

struct MasterSuperblock {
  static constexpr Magic kMagic = Magic::kMasterSuperblock;
  static constexpr size_t kLongestName = 64;

  FormatVersion format;
  FixedText<kLongestName> name;
  HashKey name_hash_key{};
  Big<uint64_t> key_fingerprint;
  Big<uint32_t> name_hash_bits;
  Big<MountState> state;

  Big<uint64_t> total_blocks;
  Big<BlockAddress> bitmap;
  Big<BlockAddress> journal;
  Big<uint64_t> journal_blocks;
  Big<BlockAddress> ag_list;
  Big<BlockAddress> tree_roots;
  Big<BlockAddress> first_node;  // From here on, blocks are the bitmap's to hand out.

  Big<uint64_t> free_blocks;
  Big<uint64_t> started_bitmap_blocks;  // The others have never been written, and mean "free".
  Big<uint64_t> bitmap_cursor;
  Big<uint64_t> next_inode;  // No number from here on has been handed out.
  Big<uint64_t> inode_count;
  Big<uint64_t> next_client;
  Big<uint64_t> reserved_blocks;  // Of AGs, granted to clients.
  BookmarkRecord scrubbed;
  Big<Copies> copies;
  Big<uint32_t> unused;

  // How far the device can grow, which is as far as its bitmap reaches.
  [[nodiscard]] uint64_t most_blocks() const;
};
static_assert(sizeof(MasterSuperblock) == 264);
static_assert(sizeof(BlockHeader) + sizeof(MasterSuperblock) <= kSectorBytes);

struct BitmapBlock {
  static constexpr Magic kMagic = Magic::kBitmap;
  static constexpr size_t kBits = kBlockBodyBytes * 8;

  PackedBits<kBits> used;  // Bit i of bitmap block n stands for `first_node + n * kBits + i`.
};
static_assert(sizeof(BitmapBlock) == kBlockBodyBytes);

// Each half of a mirrored metadata device has its own, twice. So has one that has no mirror.
struct MirrorBlock {
  static constexpr Magic kMagic = Magic::kMirror;
  static constexpr size_t kLongestPath = 384;

  UniqueId device;
  UniqueId peer;             // Zero if there is none.
  Big<uint64_t> generation;  // Rises whenever a half goes stale, or becomes sound.
  Big<uint64_t> peer_beat;   // The peer's heartbeat was at least this.
  Big<uint32_t> peer_is_stale;
  Big<uint32_t> is_stale;  // It is being filled, and is of no use by itself.
  FixedText<kLongestPath> peer_path;
};
static_assert(sizeof(BlockHeader) + sizeof(MirrorBlock) <= kSectorBytes);

enum class Joining : uint32_t {  // NOLINT(performance-enum-size)
  kLinear = 1,
  kRaid0,
  kRaid1,
  kRaid5,
  kRaid6,
};

struct MemberSuperblock {
  static constexpr Magic kMagic = Magic::kMemberSuperblock;

  FormatVersion format;
  UniqueId device;  // The DID. The header names the filesystem and the AG.
  Big<uint64_t> device_blocks;
  Big<uint32_t> member_index;
  Big<uint32_t> member_count;
  Big<Joining> joining;
  Big<uint32_t> unused;
};
static_assert(sizeof(MemberSuperblock) == 72);

struct OwnerBlock {
  static constexpr Magic kMagic = Magic::kOwner;

  Big<uint64_t> owner;  // Random, for each run of a server or a tool. Zero after a clean stop.
  Big<uint64_t> beat;   // Rises with every write, across owners.
  Big<uint64_t> claim_scope;
  Big<uint64_t> machine;
  Big<uint64_t> boot;
  Big<uint64_t> key;         // With which its host is registered, if it has reserved the device.
  Big<uint64_t> generation;  // On a member: that of the metadata mirror, which outlasts owners.
  Big<uint32_t> process;
  Big<uint32_t> unused;
  FixedText<64> host;
  FixedText<288> address;  // Where the server listens. Empty for a tool.
};
static_assert(sizeof(OwnerBlock) == 416);
static_assert(sizeof(BlockHeader) + sizeof(OwnerBlock) <= kSectorBytes);

// What a device says that it is.
struct Label {
  UniqueId filesystem;
  AgNumber ag{};  // kMetadataDevice for a metadata device.
  FormatVersion format;
  UniqueId device;

  [[nodiscard]] Location at(BlockAddress block) const { return {ag, block}; }
};

// From the superblock, or else from its copy. Empty if the device is not one of ours.
Result<std::optional<Label>> read_label(BlockDevice& device);

// As it is on the device, where its counts may lag behind the journal.
Result<MasterSuperblock> read_master(BlockDevice& device, const Label& label,
                                     BlockAddress address = kSuperblockAddress);

Result<MirrorBlock> read_mirror(BlockDevice& device, const Label& label);
// Durably.
Status write_mirror(BlockDevice& device, const Label& label, const MirrorBlock& mirror);

// A live owner rewrites this block while we read it, so only two bad reads in a row mean damage.
Result<OwnerBlock> read_owner(BlockDevice& device, const Label& label);

// Refuses a format that this release cannot use in that way.
Status check_format(const Label& label, const BlockDevice& device, Access access);

// Writes a new superblock and its copy, once all that was written before is durable.
template <BlockBody T>
Status write_superblocks(BlockDevice& device, const UniqueId& filesystem, AgNumber ag,
                         const T& superblock) {
  TRY(write_body(device, filesystem, {ag, kOwnerAddress}, OwnerBlock{}));
  TRY(device.flush());
  TRY(write_body(device, filesystem, {ag, kSuperblockCopyAddress}, superblock));
  TRY(write_body(device, filesystem, {ag, kSuperblockAddress}, superblock));
  return device.flush();
}

// Makes the device none of ours.
Status erase_label(BlockDevice& device);

}  // namespace sanfs
