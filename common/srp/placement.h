#pragma once

#include <vector>

#include "common/base/result.h"
#include "common/base/units.h"
#include "common/srp/control.h"

namespace sanfs::srp {

// Which member of a group has each block of a spread volume.
//
// The volume's chunks are dealt out to a fixed number of buckets. Each member that joins takes an
// even share of those from the others, picked by a hash, so nothing else moves and the whole
// placement follows from the count of members. In a member's share each bucket is one run of
// blocks.
class Placement {
 public:
  static constexpr size_t kMostMembers = 32;
  // Blocks pass between members in steps of this many, so no step ends inside a chunk.
  static constexpr uint64_t kStepBlocks = 4 * kMiB / kBlockBytes;
  using ShareBlock = Position<struct ShareBlockAxis>;
  using ShareRange = Range<ShareBlock>;

  // A part of a transfer that lies in one chunk.
  struct Piece {
    uint64_t first = 0;  // In the volume.
    ShareRange place;
  };

  // How far one member is known to have come in giving to later ones.
  struct Progress {
    size_t member_count = 0;
    ShareBlock given_until;

    static Progress of(const wire::Spread& spread);
    auto operator<=>(const Progress&) const = default;
  };

  static Status check(const wire::Spread& spread);
  explicit Placement(uint64_t blocks);

  [[nodiscard]] uint64_t block_count() const { return blocks_; }
  [[nodiscard]] uint64_t chunk_blocks() const { return chunk_blocks_; }
  [[nodiscard]] std::vector<Piece> split(uint64_t first, uint64_t count) const;

  // All who ever hold that place, in order.
  [[nodiscard]] const std::vector<uint8_t>& holders_of(ShareBlock place) const {
    return holders_.at(place.value / bucket_blocks_);
  }
  // Whether `member` is among them, and has not passed it on.
  [[nodiscard]] bool is_still_with(size_t member, Progress progress, ShareBlock place) const;

  // What it holds when there are that many members.
  [[nodiscard]] std::vector<ShareRange> share_of(size_t member, size_t member_count) const;
  // What it has yet to give to the last member.
  [[nodiscard]] std::vector<ShareRange> owed_by(size_t member, Progress progress) const;

 private:
  uint64_t blocks_;
  uint64_t chunk_blocks_;
  uint64_t chunk_count_;
  uint64_t bucket_blocks_;
  std::vector<std::vector<uint8_t>> holders_;  // By bucket.
};

}  // namespace sanfs::srp
