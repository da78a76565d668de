#include "srp-target/tiers/memory_cache.h"

#include <algorithm>

namespace sanfs::target {
namespace {

constexpr uint64_t kEntryBytes = kBlockBytes + 128;

}  // namespace

MemoryCache::MemoryCache(uint64_t bytes) : capacity_(std::max<uint64_t>(bytes / kEntryBytes, 1)) {}

MemoryCache::Entry* MemoryCache::find(VolumeBlock block) {
  const auto found = index_.find(block.value);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return &entries_.front();
}

MemoryCache::Entry& MemoryCache::put(VolumeBlock block, Bytes bytes) {
  if (Entry* entry = find(block)) return *entry;
  if (entries_.size() < capacity_) {
    entries_.push_front(
        {.bytes = std::make_unique_for_overwrite<std::array<std::byte, kBlockBytes>>()});
  } else {
    index_.erase(entries_.back().block.value);
    entries_.splice(entries_.begin(), entries_, std::prev(entries_.end()));
  }
  Entry& entry = entries_.front();
  entry.block = block;
  entry.was_offered = false;
  std::ranges::copy(bytes, entry.bytes->begin());
  index_.emplace(block.value, entries_.begin());
  return entry;
}

void MemoryCache::erase(VolumeRange range) {
  for (VolumeBlock block = range.begin; block < range.end && !index_.empty(); block = block + 1) {
    if (const auto found = index_.extract(block.value)) entries_.erase(found.mapped());
  }
}

}  // namespace sanfs::target
