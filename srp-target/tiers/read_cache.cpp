#include "srp-target/tiers/read_cache.h"

#include <algorithm>

#include "common/base/hash.h"

namespace sanfs::target {
namespace {

// Neighbours share a set, and so mostly a read.
constexpr uint64_t kGroupBlocks = 16;
constexpr size_t kVictimSamples = 16;
constexpr uint64_t kSetMemoryBytes = 2688;

// An entry is the block's number plus one, or zero. This bit is set until its data is there.
constexpr uint64_t kClaimed = uint64_t{1} << 63;
uint64_t entry_for(VolumeBlock block) { return block.value + 1; }
bool is_within(uint64_t entry, VolumeRange range) {
  return entry - entry_for(range.begin) < range.length();
}

using StoredSet = std::array<Big<uint64_t>, ReadCache::kSetSlots>;

}  // namespace

ReadCache::ReadCache(Records& records, std::string prefix, Range<BlockAddress> area,
                     uint64_t memory_bytes)
    : records_(records),
      prefix_(std::move(prefix)),
      first_slot_(area.begin),
      set_count_(area.length() / kSetSlots),
      most_sets_(memory_bytes / kSetMemoryBytes) {}

// A run of blocks fills the sets evenly, and runs that lie a stride apart do not meet.
uint64_t ReadCache::index_of(VolumeBlock block) const {
  const uint64_t group = block.value / kGroupBlocks;
  return (group + (scramble(group / set_count_) >> 1)) % set_count_;
}

BlockAddress ReadCache::place_of(const Set& set, size_t slot) const {
  return first_slot_ + ((set.index * kSetSlots) + slot);
}

void ReadCache::for_each_group(VolumeRange range,
                               absl::FunctionRef<void(VolumeRange)> visit) const {
  while (!range.empty()) {
    const VolumeRange part = VolumeRange::of(range.begin, 1).widened(kGroupBlocks).intersect(range);
    visit(part);
    range.begin = part.end;
  }
}

Result<ReadCache::Pins> ReadCache::pin(std::span<const VolumeRange> ranges) {
  Pins pins;
  std::vector<uint64_t> absent;
  for (const VolumeRange range : ranges) {
    for_each_group(range, [&](VolumeRange group) {
      const auto found = sets_.find(index_of(group.begin));
      if (found == sets_.end()) return absent.push_back(index_of(group.begin));
      pins.emplace_back(found->second)->was_used = true;
    });
  }
  if (!absent.empty()) TRY(load(std::move(absent), pins));
  return pins;
}

// One at a time, or a set could be changed, stored and let go of while an older version is on its
// way.
Status ReadCache::load(std::vector<uint64_t> indexes, Pins& pins) {
  const std::scoped_lock lock(loading_);
  std::ranges::sort(indexes);
  indexes.erase(std::ranges::unique(indexes).begin(), indexes.end());
  std::vector<std::string> keys;
  std::erase_if(indexes, [&](uint64_t index) {
    const auto found = sets_.find(index);
    found == sets_.end() ? keys.push_back(prefix_ + key_part(index))
                         : pins.push_back(found->second);
    return found != sets_.end();
  });
  if (keys.empty()) return {};
  const std::vector<std::string> values = TRY(records_.get(keys));
  for (size_t at = 0; at < indexes.size(); ++at) {
    make_room();
    Set& set = *pins.emplace_back(sets_[indexes[at]] = std::make_shared<Set>(indexes[at]));
    by_age_.push_back(set.index);
    if (values[at].size() == sizeof(StoredSet))
      std::ranges::copy(view_as<StoredSet>(text_bytes(values[at])), set.slots.begin());
  }
  return {};
}

void ReadCache::make_room() {
  for (size_t turns = 2 * by_age_.size();
       sets_.size() >= most_sets_ && turns > 0 && !by_age_.empty(); --turns) {
    const auto oldest = sets_.find(by_age_.front());
    by_age_.pop_front();
    if (std::exchange(oldest->second->was_used, false) || oldest->second.use_count() > 1) {
      by_age_.push_back(oldest->first);
    } else {
      sets_.erase(oldest);
    }
  }
}

void ReadCache::find(VolumeRange range, std::vector<Hit>& hits) {
  for_each_group(range, [&](VolumeRange group) {
    const Set& set = set_of(group.begin);
    for (size_t slot = 0; slot < kSetSlots; ++slot) {
      if (!is_within(set.slots[slot], group)) continue;
      const VolumeBlock block(set.slots[slot] - 1);
      Hit* last = hits.empty() ? nullptr : &hits.back();
      if (last != nullptr && last->set == &set && last->range.end == block &&
          last->place + last->range.length() == place_of(set, slot)) {
        last->range.end = block + 1;
      } else {
        hits.push_back({VolumeRange::of(block, 1), place_of(set, slot), &set, set.generation});
      }
    }
  });
}

void ReadCache::change(Set& set, size_t slot, uint64_t entry) {
  set.slots[slot] = entry;
  if (!std::exchange(set.is_changed, true)) changed_.push_back(sets_.at(set.index));
}

void ReadCache::invalidate(VolumeRange range) {
  for_each_group(range, [&](VolumeRange group) {
    Set& set = set_of(group.begin);
    for (size_t slot = 0; slot < kSetSlots; ++slot) {
      if (is_within(set.slots[slot] & ~kClaimed, group)) change(set, slot, 0);
    }
  });
}

std::optional<BlockAddress> ReadCache::claim(VolumeBlock block, const Heat& heat) {
  Set& set = set_of(block);
  if (std::ranges::contains(set.slots, entry_for(block))) return std::nullopt;
  size_t slot = std::ranges::find(set.slots, 0) - set.slots.begin();
  if (slot == kSetSlots) {
    uint8_t coldest = heat.of(block);
    for (size_t sample = 0; sample < kVictimSamples; ++sample) {
      const size_t candidate = set.hand++ % kSetSlots;
      if ((set.slots[candidate] & kClaimed) != 0) continue;
      const uint8_t found = heat.of(VolumeBlock(set.slots[candidate] - 1));
      if (found < coldest) slot = candidate;
      coldest = std::min(coldest, found);
    }
    if (slot == kSetSlots) return std::nullopt;
  }
  ++set.generation;
  change(set, slot, entry_for(block) | kClaimed);
  return place_of(set, slot);
}

bool ReadCache::fill(VolumeBlock block, BlockAddress place) {
  Set& set = set_of(block);
  const size_t slot = place - place_of(set, 0);
  if (set.slots[slot] != (entry_for(block) | kClaimed)) return false;
  change(set, slot, entry_for(block));
  return true;
}

ReadCache::Pins ReadCache::take_changes(Records::Changes& changes) {
  for (const auto& set : changed_) {
    StoredSet stored;
    std::ranges::transform(set->slots, stored.begin(),
                           [](uint64_t entry) { return (entry & kClaimed) != 0 ? 0 : entry; });
    changes[prefix_ + key_part(set->index)] = as_text(packed_bytes(stored));
    set->is_changed = false;
  }
  return std::exchange(changed_, {});
}

}  // namespace sanfs::target
