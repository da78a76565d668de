#include "srp-target/tiers/tier_reader.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/few.h"

namespace sanfs::target {
namespace {

constexpr uint8_t kHotEnough = 2;
constexpr uint64_t kHeatBytesPerSlot = 32;
constexpr Duration kPromotionDelay = 20ms;
constexpr Duration kCommitDelay = 1s;
// A streak that is longer than this part of a cache is a scan, and leaves no mark on it.
constexpr uint64_t kMemoryScanShare = 16;
constexpr uint64_t kFlashScanShare = 2;

}  // namespace

TierReader::TierReader(Loop& loop, const Shared& shared, Commit commit, uint64_t memory_bytes)
    : loop_(loop),
      slow_(shared.slow),
      flash_(shared.flash),
      read_cache_(shared.read_cache),
      write_cache_(shared.write_cache),
      counts_(shared.counts),
      commit_(std::move(commit)),
      memory_(memory_bytes / 8 * 3),
      heat_(loop, std::min(memory_bytes / 8, read_cache_.capacity() * kHeatBytesPerSlot)),
      most_offers_(memory_bytes / 64 / kBlockBytes),
      promoter_(loop, [this] { std::ignore = promote(); }) {}  // Whatever fails says so itself.

Status TierReader::read(VolumeBlock first, MutableBytes into) {
  const VolumeRange range = range_of(first, into);
  const uint64_t streak = streaks_.note(range) - 1;
  const bool heats = streak <= read_cache_.capacity() / kFlashScanShare;
  const auto bytes_at = [&](VolumeBlock block) {
    return part_of(into, first, VolumeRange::of(block, 1));
  };
  heat_.fade_if_due();

  Few<VolumeRange> missed;
  for (VolumeBlock block = range.begin; block < range.end; block = block + 1) {
    if (heats) heat_.raise(block);
    MemoryCache::Entry* entry = memory_.find(block);
    if (entry == nullptr) {
      if (missed.empty() || missed.back().end != block) missed.push_back({block, block});
      missed.back().end = block + 1;
      continue;
    }
    std::ranges::copy(*entry->bytes, bytes_at(block).begin());
    ++counts_.memory_hits;
    // Otherwise the very hottest would be cold after a restart.
    if (heats && !entry->was_offered) entry->was_offered = offer(block, *entry->bytes);
  }
  if (missed.empty()) return {};

  Blocks unread;
  for (const VolumeRange part : missed) unread.assign(part);
  const auto reading = readings_.insert(readings_.end(), {range});
  const absl::Cleanup ended = [&] { readings_.erase(reading); };
  Blocks from_read_cache;
  while (!unread.empty()) TRY(read_below(unread, first, into, from_read_cache));
  if (reading->is_spoiled || !heats) return {};

  for (const VolumeRange part : missed) {
    for (VolumeBlock block = part.begin; block < part.end; block = block + 1) {
      const bool is_on_flash =
          from_read_cache.overlaps(VolumeRange::of(block, 1)) || offer(block, bytes_at(block));
      if (streak <= memory_.capacity() / kMemoryScanShare)
        memory_.put(block, bytes_at(block)).was_offered = is_on_flash;
    }
  }
  return {};
}

// Leaves in `unread` the blocks whose slots were used again while they were being read.
Status TierReader::read_below(Blocks& unread, VolumeBlock first, MutableBytes into,
                              Blocks& from_read_cache) {
  const VolumeRange span = unread.span();
  const bool has_flash = flash_.health().has_value();
  const ReadCache::Pins pins = has_flash ? TRY(read_cache_.pin({&span, 1})) : ReadCache::Pins();
  std::vector<ReadCache::Hit> hits;
  if (has_flash && flash_.health()) {
    for (const auto& piece : unread.find()) read_cache_.find(piece.range, hits);
  }

  Few<std::move_only_function<Status()>> reads;
  for (const ReadCache::Hit& hit : hits) {
    unread.erase(hit.range);
    reads.emplace_back([&] {
      const bool is_good =
          flash_.read(hit.place, part_of(into, first, hit.range)) && !hit.is_doubtful();
      (is_good ? from_read_cache : unread).assign(hit.range);
      if (is_good) counts_.read_cache_hits += hit.range.length();
      return Status();
    });
  }
  std::vector<VolumeRange> slow;
  for (const auto& [part, present] : unread.extract()) {
    for (const auto& [range, place] : write_cache_.dirty().find(part)) {
      reads.emplace_back([&, range, place]() -> Status {
        TRY(write_cache_.read(place, part_of(into, first, range)));
        write_cache_.is_doubtful(place) ? unread.assign(range)
                                        : void(counts_.write_cache_hits += range.length());
        return {};
      });
    }
    slow.append_range(write_cache_.dirty().gaps(part));
  }
  if (!slow.empty()) reads.emplace_back([&] { return read_slow(slow, first, into); });
  return for_each_at_once(loop_, reads, [](auto& read) { return read(); });
}

// What lies between the parts costs less than a seek.
Status TierReader::read_slow(const std::vector<VolumeRange>& parts, VolumeBlock first,
                             MutableBytes into) {
  for (const VolumeRange part : parts) counts_.disk_reads += part.length();
  const VolumeRange all = parts.front().hull(parts.back());
  if (parts.size() == 1 || !slow_.lost_within(all).empty()) {
    for (const VolumeRange part : parts) TRY(slow_.read(part.begin, part_of(into, first, part)));
    return {};
  }
  const Buffer buffer = Buffer::allocate(all.length() * kBlockBytes);
  const MutableBytes bytes = buffer.first(all.length() * kBlockBytes);
  TRY(slow_.read(all.begin, bytes));
  for (const VolumeRange part : parts)
    std::ranges::copy(part_of(bytes, all.begin, part), part_of(into, first, part).begin());
  return {};
}

void TierReader::outdate(VolumeRange range) {
  memory_.erase(range);
  offers_.erase(offers_.lower_bound(range.begin), offers_.lower_bound(range.end));
  for (Reading& reading : readings_)
    reading.is_spoiled = reading.is_spoiled || reading.range.overlaps(range);
}

// False unless it is hot, and there is room for it to wait.
bool TierReader::offer(VolumeBlock block, Bytes bytes) {
  if (heat_.of(block) < kHotEnough || offers_.size() >= most_offers_ || !flash_.health())
    return false;
  const Buffer copy = offers_[block] = Buffer::allocate(kBlockBytes);
  std::ranges::copy(bytes, copy.data());
  promoter_.schedule(2 * offers_.size() < most_offers_ ? kPromotionDelay : 0ms);
  return true;
}

// A write takes its block out of the offers, or takes its claim away.
Status TierReader::promote() {
  if (offers_.empty()) return read_cache_.has_changes() && flash_.health() ? commit_() : Status();
  std::vector<VolumeRange> blocks;
  blocks.reserve(offers_.size());
  for (const auto& [block, bytes] : offers_) blocks.push_back(VolumeRange::of(block, 1));
  const ReadCache::Pins pins = TRY(read_cache_.pin(blocks));

  struct Promotion {
    VolumeBlock block;
    BlockAddress place;
    Buffer bytes;
  };
  std::vector<Promotion> promotions;
  for (const VolumeRange block : blocks) {
    const auto offered = offers_.extract(block.begin);
    const auto place = offered ? read_cache_.claim(block.begin, heat_) : std::nullopt;
    if (place) promotions.push_back({block.begin, *place, offered.mapped()});
  }
  promoter_.schedule(kCommitDelay);
  if (promotions.empty()) return {};
  TRY(commit_());
  return for_each_at_once(loop_, promotions, [&](const Promotion& it) -> Status {
    TRY(flash_.write(it.place, it.bytes.first(kBlockBytes)));
    if (read_cache_.fill(it.block, it.place)) ++counts_.promotions;
    return {};
  });
}

}  // namespace sanfs::target
