// Each unit has a type, so that no offset, address or id converts silently into another.
#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <limits>
#include <utility>

namespace sanfs {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;
inline constexpr uint64_t kBlockBytes = 4 * kKiB;

constexpr uint64_t divide_up(uint64_t value, uint64_t unit) {
  return (value / unit) + (value % unit != 0 ? 1 : 0);
}
constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return divide_up(value, unit) * unit; }
constexpr uint64_t blocks_for(uint64_t bytes) { return divide_up(bytes, kBlockBytes); }

enum class InodeNumber : uint64_t {};
enum class ClientId : uint64_t {};
enum class AgNumber : uint32_t {};

template <class Enum>
constexpr auto raw(Enum value) {
  return std::to_underlying(value);
}

// A point on some axis. Distances along it are plain integers.
template <class Axis>
struct Position {
  uint64_t value = 0;

  constexpr Position() = default;
  constexpr explicit Position(uint64_t at) : value(at) {}

  constexpr Position operator+(uint64_t distance) const { return Position(value + distance); }
  constexpr Position operator-(uint64_t distance) const { return Position(value - distance); }
  constexpr uint64_t operator-(Position other) const { return value - other.value; }
  constexpr auto operator<=>(const Position&) const = default;
};

using FileOffset = Position<struct FileOffsetAxis>;      // A byte of a file.
using FileBlock = Position<struct FileBlockAxis>;        // A block of a file.
using LayoutBlock = Position<struct LayoutBlockAxis>;    // A block of one stripe column.
using BlockAddress = Position<struct BlockAddressAxis>;  // A block of a device or of an AG.

// From `begin` up to, but not including, `end`.
template <class P>
struct Range {
  P begin;
  P end;

  static constexpr Range of(P begin, uint64_t length) { return {begin, begin + length}; }
  static constexpr Range from(P begin) { return {begin, P(std::numeric_limits<uint64_t>::max())}; }
  static constexpr Range all() { return from(P(0)); }

  [[nodiscard]] constexpr uint64_t length() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  [[nodiscard]] constexpr Range intersect(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  [[nodiscard]] constexpr Range hull(Range other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  [[nodiscard]] constexpr bool overlaps(Range other) const { return !intersect(other).empty(); }
  // To multiples of `unit`, outwards or inwards.
  [[nodiscard]] constexpr Range widened(uint64_t unit) const {
    return empty() ? *this : Range{begin - (begin.value % unit), P(round_up(end.value, unit))};
  }
  [[nodiscard]] constexpr Range narrowed(uint64_t unit) const {
    return {P(round_up(begin.value, unit)), end - (end.value % unit)};
  }
  constexpr bool operator==(const Range&) const = default;
};

using ByteRange = Range<FileOffset>;
using BlockRange = Range<FileBlock>;
using LayoutRange = Range<LayoutBlock>;

constexpr BlockRange blocks_of(ByteRange bytes) {
  return {FileBlock(bytes.begin.value / kBlockBytes), FileBlock(blocks_for(bytes.end.value))};
}
constexpr ByteRange bytes_of(BlockRange blocks) {
  return {FileOffset(blocks.begin.value * kBlockBytes), FileOffset(blocks.end.value * kBlockBytes)};
}

// The blocks that lie wholly within `bytes`.
constexpr BlockRange blocks_within(ByteRange bytes) {
  return {FileBlock(blocks_for(bytes.begin.value)), FileBlock(bytes.end.value / kBlockBytes)};
}

// Stands for the metadata device wherever a block could also lie on an AG.
inline constexpr AgNumber kMetadataDevice{0xffffffff};
// In the label of a disk of a storage target, where the target's pool stands for the filesystem.
inline constexpr AgNumber kPoolDisk{0xfffffffe};

// A block anywhere in the filesystem.
struct Location {
  AgNumber ag{};
  BlockAddress block;

  constexpr Location operator+(uint64_t blocks) const { return {ag, block + blocks}; }
  constexpr auto operator<=>(const Location&) const = default;
};

// A run of blocks on one AG.
struct AgExtent {
  Location start;
  uint64_t length = 0;

  [[nodiscard]] constexpr Range<BlockAddress> blocks() const {
    return Range<BlockAddress>::of(start.block, length);
  }
  constexpr auto operator<=>(const AgExtent&) const = default;
};

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// A file's time. Seconds stand apart because nanoseconds alone would end in 2262.
struct Timestamp {
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;

  constexpr auto operator<=>(const Timestamp&) const = default;
};

}  // namespace sanfs
