#include "srp-target/tiers/heat.h"

#include <algorithm>

#include "common/base/hash.h"

namespace sanfs::target {
namespace {

constexpr size_t kLineBytes = 64;  // A block's counters lie in one line of the CPU's cache.
constexpr Duration kHalfLife = 1h;
// A reader's commands arrive a little out of order.
constexpr uint64_t kStreakSlackBlocks = 4 * kMiB / kBlockBytes;

}  // namespace

Heat::Heat(Loop& loop, size_t bytes)
    : loop_(loop), counters_(round_up(bytes + 1, kLineBytes)), faded_at_(loop.now()) {}

std::array<size_t, 3> Heat::counters_of(VolumeBlock block) const {
  const uint64_t hash = scramble(block.value);
  const size_t line = (hash >> 18) % (counters_.size() / kLineBytes) * kLineBytes;
  return {line + (hash % kLineBytes), line + ((hash >> 6) % kLineBytes),
          line + ((hash >> 12) % kLineBytes)};
}

uint8_t Heat::of(VolumeBlock block) const {
  const auto [one, two, three] = counters_of(block);
  return std::min({counters_[one], counters_[two], counters_[three]});
}

uint8_t Heat::raise(VolumeBlock block) {
  const uint8_t heat = std::min(of(block) + 1, UINT8_MAX);
  for (const size_t counter : counters_of(block))
    counters_[counter] = std::max(counters_[counter], heat);
  ++raises_;
  return heat;
}

void Heat::fade_if_due() {
  const auto halvings = std::min<int64_t>((loop_.now() - faded_at_) / kHalfLife, 8);
  if (halvings == 0 && raises_ < counters_.size() / 4) return;
  for (uint8_t& counter : counters_) counter >>= std::max<int64_t>(halvings, 1);
  raises_ = 0;
  faded_at_ = loop_.now();
}

uint64_t Streaks::note(VolumeRange range) {
  const uint64_t slack = std::min(kStreakSlackBlocks, 16 * (range.length() - 1));
  auto* streak = std::ranges::find_if(streaks_, [&](const Streak& it) {
    return it.blocks > 0 && range.begin + slack >= it.end && range.begin <= it.end + slack;
  });
  if (streak == streaks_.end()) {
    // A long one outlasts the single reads that come between its own.
    streak = std::ranges::min_element(streaks_, {}, [](const Streak& it) {
      return it.noted_at + std::min<uint64_t>(it.blocks, 4096);
    });
    *streak = {range.begin};
  }
  // Reading the same place again and again gets no further.
  if (range.end > streak->end) streak->blocks += std::min(range.length(), range.end - streak->end);
  streak->end = std::max(streak->end, range.end);
  streak->noted_at = ++reads_;
  return streak->blocks;
}

}  // namespace sanfs::target
