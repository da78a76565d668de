#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <optional>

#include "common/base/units.h"

namespace sanfs::client {

// Cuts a range of offsets into pieces of any length, each from the smallest hole that it fits.
class Slab {
 public:
  Slab(uint64_t begin, uint64_t end) : begin_(begin), end_(end), free_bytes_(end - begin) {
    holes_.emplace(end - begin, begin);
  }

  [[nodiscard]] uint64_t total_bytes() const { return end_ - begin_; }
  [[nodiscard]] uint64_t free_bytes() const { return free_bytes_; }
  [[nodiscard]] bool fits(uint64_t bytes) const {
    return !holes_.empty() && holes_.rbegin()->first >= padded(bytes);
  }

  // It must fit. Returns its offset.
  uint64_t take(uint64_t bytes, uint32_t owner);
  void release(uint64_t offset);
  // Of a piece that borders on the largest hole. There must be both.
  [[nodiscard]] uint32_t owner_beside_largest_hole() const;

 private:
  static constexpr uint64_t kCacheLineBytes = 64;
  struct Piece {
    uint32_t bytes = 0;
    uint32_t owner = 0;
  };

  static uint64_t padded(uint64_t bytes) { return round_up(bytes, kCacheLineBytes); }

  uint64_t begin_;
  uint64_t end_;
  uint64_t free_bytes_;
  absl::btree_map<uint64_t, Piece> pieces_;
  absl::btree_set<std::pair<uint64_t, uint64_t>> holes_;  // Length and offset.
};

}  // namespace sanfs::client
