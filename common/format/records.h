// Tree nodes, and the keys and records of the metadata device's trees.
#pragma once

#include "common/format/block.h"

namespace sanfs {

// Follows a node's block header. After it come `count` two-byte offsets of cells, in key order.
// Cells fill the block from its end: a key, a two-byte length, and a value of that length. Above
// the leaves a value is a child's address, and the key is a lower bound for all but the first.
struct NodeHeader {
  static constexpr Magic kMagic = Magic::kTreeNode;

  Big<BlockAddress> root;  // Names the tree.
  Big<uint16_t> level;     // 0 for a leaf.
  Big<uint16_t> count;
  Big<uint16_t> key_bytes;
  Big<uint16_t> cells_start;
  Big<uint16_t> live_bytes;  // Of the offsets and cells in use.
  Big<uint16_t> end;         // Where the cells end.
};
static_assert(sizeof(NodeHeader) == 20);

inline constexpr InodeNumber kRootInode{1};

// No directory has this number. Below it lies every inode that has not exactly one name.
inline constexpr InodeNumber kHiddenParent{0};

inline constexpr size_t kLongestNameBytes = 255;
inline constexpr size_t kLongestTargetBytes = 4095;
inline constexpr uint64_t kLargestFileBytes = std::numeric_limits<int64_t>::max();

// The directory tree.

// A name hash has this many low bits that number colliding names, and its top bit is clear.
inline constexpr uint32_t kCollisionBits = 8;
inline constexpr uint32_t kNameHashBits = 62 - kCollisionBits;

struct EntryPlace {
  Big<uint64_t> parent_hash;
  Big<uint64_t> name_hash;  // Under the hidden parent, the inode number.
};

enum class RecordType : uint8_t { kMetadata = 1, kFile = 2, kDirectory = 3 };

struct DirectoryKey {
  EntryPlace place;
  RecordType type{};
};
static_assert(sizeof(DirectoryKey) == 17);

struct PackedTime {
  Big<int64_t> seconds;
  Big<uint32_t> nanoseconds;

  static PackedTime of(Timestamp time) { return {time.seconds, time.nanoseconds}; }
  [[nodiscard]] Timestamp get() const { return {seconds, nanoseconds}; }
};

// Followed by an AttributesRecord if `has_attributes`, and then by the name.
struct MetadataRecord {
  Big<InodeNumber> inode;
  Big<uint16_t> mode;  // Only its kind, in a name whose inode lies under the hidden parent.
  uint8_t has_attributes = 0;
};
static_assert(sizeof(MetadataRecord) == 11);

struct AttributesRecord {
  Big<uint32_t> user;
  Big<uint32_t> group;
  Big<uint32_t> link_count;
  Big<uint32_t> device;
  Big<uint32_t> extended_bytes;
  Big<uint64_t> size;
  Big<uint64_t> blocks;
  PackedTime accessed;
  PackedTime modified;
  PackedTime changed;
  Big<InodeNumber> quota_tree;
};
static_assert(sizeof(AttributesRecord) == 80);

// The numbers of its AGs follow the record that holds it, each as a Big<uint16_t>.
struct StripingRecord {
  Big<uint32_t> unit_blocks;
  Big<uint16_t> columns;  // In a directory, 0 means "as many as suit the AGs".
  Big<uint16_t> first_ag;
  uint8_t replicas = 1;
  uint8_t ag_count = 0;
};

enum class FileForm : uint8_t {
  kExtents = 1,         // They are in the record.
  kSpilledExtents = 2,  // They are all in the extent tree.
};

inline constexpr size_t kInlineExtents = 8;
inline constexpr size_t kInlineBytes = 1024;

// Followed by its AGs, its ExtentRecords, and then by the head: up to kInlineBytes that begin a
// link's target, or that stand in for a file's first block until that is written.
struct FileRecord {
  StripingRecord striping;
  FileForm form{};
  uint8_t extent_count = 0;
};
static_assert(sizeof(FileRecord) == 12);

struct DirectoryRecord {
  StripingRecord striping;  // What new files inherit.
  Big<uint64_t> entry_count;
};
static_assert(sizeof(DirectoryRecord) == 18);

struct ExtentRecord {
  static constexpr uint8_t kUnwritten = 1;

  Big<LayoutBlock> start;
  Big<uint64_t> length;
  PackedLocation location;
  uint8_t flags = 0;
};
static_assert(sizeof(ExtentRecord) == 29);

// The side trees.

// The inode index holds an EntryPlace. The tree of unfinished inodes holds nothing, or one byte
// while the inode is being truncated.
struct InodeKey {
  Big<InodeNumber> inode;
};

// Holds an ExtentRecord.
struct ExtentKey {
  Big<InodeNumber> inode;
  Big<LayoutBlock> start;
};
static_assert(sizeof(ExtentKey) == 16);

enum class BlobKind : uint8_t { kTarget = 1, kExtended = 2 };

// Holds kInlineBytes of a blob, or what is left of it.
struct BlobKey {
  Big<InodeNumber> inode;
  BlobKind kind{};
  Big<uint16_t> part;
};
static_assert(sizeof(BlobKey) == 11);

// One extended attribute in their blob. Followed by the name and the value.
struct ExtendedRecord {
  Big<uint16_t> name_bytes;
  Big<uint32_t> value_bytes;
};
static_assert(sizeof(ExtendedRecord) == 6);

struct ClientKey {
  Big<ClientId> client;
};

inline constexpr size_t kMostClaimScopes = 9;

struct ClientRecord {
  Big<uint64_t> machine;
  Big<uint64_t> boot;
  std::array<Big<uint64_t>, kMostClaimScopes> claim_scopes;  // Zero where there is none.
  Big<uint32_t> process;
  Big<uint32_t> lease_ms;  // The longest that it has been given.
  uint8_t is_evicted = 0;
  FixedText<64> host;
};
static_assert(sizeof(ClientRecord) == 161);

// The key of three trees about clients. `item` is:
// - an AG that it reaches, which holds its host's key on each member as a Big<uint64_t>;
// - a file whose blocks it may overwrite, which holds nothing;
// - a slot, which holds a Receipt as it goes over the wire.
struct ClientItemKey {
  Big<ClientId> client;
  Big<uint64_t> item;
};
static_assert(sizeof(ClientItemKey) == 16);

// Holds the length of the granted extent, as a Big<uint64_t>.
struct GrantKey {
  Big<ClientId> client;
  PackedLocation start;
};
static_assert(sizeof(GrantKey) == 20);

}  // namespace sanfs
