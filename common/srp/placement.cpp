#include "common/srp/placement.h"

#include <algorithm>
#include <bit>

#include "common/base/hash.h"

namespace sanfs::srp {
namespace {

constexpr uint64_t kBuckets = 240;
constexpr uint64_t kSmallestChunkBlocks = 256 * kKiB / kBlockBytes;
constexpr uint64_t kChunksWanted = 4096;
constexpr uint64_t kLargestVolumeBlocks = uint64_t{1} << 48;

}  // namespace

Placement::Progress Placement::Progress::of(const wire::Spread& spread) {
  return {static_cast<size_t>(spread.members_size()),
          spread.is_settled() ? ShareRange::all().end : ShareBlock(spread.given_until())};
}

Status Placement::check(const wire::Spread& spread) {
  if (std::cmp_greater(spread.members_size(), kMostMembers))
    return fail(EINVAL, "a group has at most {} members", kMostMembers);
  if (spread.blocks() == 0 || spread.blocks() > kLargestVolumeBlocks ||
      std::cmp_greater_equal(spread.own(), spread.members_size()))
    return fail(EINVAL, "a volume cannot be spread in that way");
  return {};
}

Placement::Placement(uint64_t blocks)
    : blocks_(blocks),
      chunk_blocks_(
          std::clamp(std::bit_floor(blocks / kChunksWanted), kSmallestChunkBlocks, kStepBlocks)),
      chunk_count_(divide_up(blocks, chunk_blocks_)),
      bucket_blocks_(divide_up(chunk_count_, kBuckets) * chunk_blocks_),
      holders_(std::min(chunk_count_, kBuckets), {0}) {
  std::vector<std::vector<size_t>> held(1);
  for (size_t bucket = 0; bucket < holders_.size(); ++bucket) held[0].push_back(bucket);
  for (uint8_t member = 1; member < kMostMembers; ++member) {
    std::vector<size_t> taken;
    while (taken.size() < holders_.size() / (member + 1)) {
      std::vector<size_t>& fullest =
          *std::ranges::max_element(held, {}, &std::vector<size_t>::size);
      const auto chosen = std::ranges::max_element(
          fullest, {}, [&](size_t bucket) { return scramble((bucket * kMostMembers) + member); });
      holders_[taken.emplace_back(*chosen)].push_back(member);
      fullest.erase(chosen);
    }
    held.push_back(std::move(taken));
  }
}

std::vector<Placement::Piece> Placement::split(uint64_t first, uint64_t count) const {
  std::vector<Piece> pieces;
  for (const uint64_t end = first + count; first < end; first += pieces.back().place.length()) {
    const uint64_t chunk = first / chunk_blocks_;
    const uint64_t offset = first % chunk_blocks_;
    const ShareBlock place((chunk % kBuckets * bucket_blocks_) +
                           (chunk / kBuckets * chunk_blocks_) + offset);
    pieces.push_back({first, ShareRange::of(place, std::min(chunk_blocks_ - offset, end - first))});
  }
  return pieces;
}

bool Placement::is_still_with(size_t member, Progress progress, ShareBlock place) const {
  const std::vector<uint8_t>& holders = holders_of(place);
  const auto own = std::ranges::find(holders, member);
  if (own == holders.end()) return false;
  return own + 1 == holders.end() || progress <= Progress{own[1] + size_t{1}, place};
}

std::vector<Placement::ShareRange> Placement::share_of(size_t member, size_t member_count) const {
  std::vector<ShareRange> share;
  for (uint64_t bucket = 0; bucket < holders_.size(); ++bucket) {
    const auto range = ShareRange::of(ShareBlock(bucket * bucket_blocks_),
                                      divide_up(chunk_count_ - bucket, kBuckets) * chunk_blocks_);
    if (is_still_with(member, {member_count, ShareRange::all().end}, range.begin))
      share.push_back(range);
  }
  return share;
}

std::vector<Placement::ShareRange> Placement::owed_by(size_t member, Progress progress) const {
  std::vector<ShareRange> owed;
  if (member + 1 >= progress.member_count) return owed;
  for (const ShareRange range : share_of(member, progress.member_count - 1)) {
    const ShareRange rest = range.intersect(ShareRange::from(progress.given_until));
    if (!rest.empty() && std::ranges::contains(holders_of(rest.begin), progress.member_count - 1))
      owed.push_back(rest);
  }
  return owed;
}

}  // namespace sanfs::srp
