// What every metadata block starts with. docs/format.md describes the format as a whole.
#pragma once

#include <string>

#include "common/base/random.h"
#include "common/io/block_device.h"

namespace sanfs {

// A device writes each sector whole or not at all, so what fits in one is never torn.
inline constexpr size_t kSectorBytes = 512;

consteval uint32_t four_letters(std::string_view text) {
  uint32_t value = 0;
  for (const char letter : text) value = (value << 8) | static_cast<uint8_t>(letter);
  return value;
}

enum class Magic : uint32_t {
  kMasterSuperblock = four_letters("sMSB"),
  kMemberSuperblock = four_letters("sMEM"),
  kAgSuperblock = four_letters("sASB"),
  kMirror = four_letters("sMIR"),
  kOwner = four_letters("sOWN"),
  kBitmap = four_letters("sBIT"),
  kJournalAnchor = four_letters("sJAN"),
  kJournal = four_letters("sJNL"),
  kAgListHeader = four_letters("sAGL"),
  kAgEntry = four_letters("sAGE"),
  kFreeList = four_letters("sAFL"),
  kTreeNode = four_letters("sNOD"),
};

// Numbers the journal's transactions, from 1.
using Sequence = uint64_t;

struct PackedLocation {
  Big<AgNumber> ag;
  Big<BlockAddress> block;

  static PackedLocation of(Location location) { return {location.ag, location.block}; }
  [[nodiscard]] Location get() const { return {ag, block}; }
};
static_assert(sizeof(PackedLocation) == 12);

struct BlockHeader {
  Big<Magic> magic;
  Big<uint32_t> checksum;  // CRC32C of all that follows it in the block.
  Big<Sequence> sequence;  // The last transaction that changed the block.
  UniqueId filesystem;
  Big<uint32_t> unused;
  PackedLocation location;
};
static_assert(sizeof(BlockHeader) == 48);
static_assert(offsetof(BlockHeader, sequence) == 8);

inline constexpr size_t kBlockBodyBytes = kBlockBytes - sizeof(BlockHeader);

// A structure that has a block to itself, and follows the header there.
template <class T>
concept BlockBody = Packed<T> && sizeof(T) <= kBlockBodyBytes && requires { T::kMagic; };

inline const BlockHeader& header_of(Bytes block) { return view_as<BlockHeader>(block); }

template <Packed T>
const T& body_of(Bytes block) {
  return view_as<T>(block.subspan(sizeof(BlockHeader)));
}

template <Packed T>
T& edit_body(MutableBytes block) {
  return edit_as<T>(block.subspan(sizeof(BlockHeader)));
}

// "block 7 of AG 2", "block 7 of the metadata device".
std::string describe(Location location);

// The error for a block whose contents cannot be right.
Failure damaged(Location location, std::string_view why);

// Zeroes `block` and gives it a header.
void start_block(MutableBytes block, Magic magic, const UniqueId& filesystem, Location location);

// Stamps the sequence number and the checksum, after the last change.
void seal_block(MutableBytes block, Sequence sequence = 0);

bool is_sealed(Bytes block);
Status verify_block(Bytes block, Magic magic, const UniqueId& filesystem, Location location);

// I/O past the journal, for formatting and for the blocks that the journal does not cover.
template <BlockBody T>
Status write_body(BlockDevice& device, const UniqueId& filesystem, Location location,
                  const T& body) {
  Block block;
  start_block(block, T::kMagic, filesystem, location);
  edit_body<T>(block) = body;
  seal_block(block);
  return device.write(location.block, block);
}

template <BlockBody T>
Result<T> read_body(BlockDevice& device, const UniqueId& filesystem, Location location) {
  Block block;
  TRY(device.read(location.block, block));
  TRY(verify_block(block, T::kMagic, filesystem, location));
  return body_of<T>(block);
}

// A set of the numbers below kCount. Number 0 is the lowest bit of the first byte.
template <size_t kCount>
struct PackedBits {
  std::array<uint8_t, kCount / 8> bytes{};

  [[nodiscard]] bool test(size_t bit) const { return ((bytes[bit / 8] >> (bit % 8)) & 1) != 0; }
  void flip(size_t bit) { bytes[bit / 8] ^= 1U << (bit % 8); }

  // kCount if all are set.
  [[nodiscard]] size_t first_clear() const {
    const auto byte = std::ranges::find_if(bytes, [](uint8_t bits) { return bits != 0xff; });
    return byte == bytes.end() ? kCount : ((byte - bytes.begin()) * 8) + std::countr_one(*byte);
  }
};

}  // namespace sanfs
