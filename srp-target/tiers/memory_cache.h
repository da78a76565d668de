#pragma once

#include <list>
#include <memory>

#include "common/base/flat_hash.h"
#include "srp-target/volumes/space.h"

namespace sanfs::target {

// The blocks that were read most recently.
class MemoryCache {
 public:
  struct Entry {
    VolumeBlock block;
    bool was_offered = false;  // To the flash.
    std::unique_ptr<std::array<std::byte, kBlockBytes>> bytes;
  };

  explicit MemoryCache(uint64_t bytes);

  [[nodiscard]] size_t capacity() const { return capacity_; }
  // Null if it is not here. A hit moves to the front.
  Entry* find(VolumeBlock block);
  Entry& put(VolumeBlock block, Bytes bytes);
  void erase(VolumeRange range);

 private:
  size_t capacity_;
  std::list<Entry> entries_;
  absl::flat_hash_map<uint64_t, std::list<Entry>::iterator> index_;
};

}  // namespace sanfs::target
