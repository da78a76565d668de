#include "client/data/space_pool.h"

#include "common/base/log.h"
#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr uint64_t kRefillBlocks = 8 * kMiB / kBlockBytes;

// For each AG.
constexpr uint64_t kMostSpareBlocks = 4 * kRefillBlocks;
constexpr size_t kMostSpareExtents = 32;

constexpr Duration kSpareTime = 5s;

}  // namespace

SpacePool::SpacePool(Loop& loop, Uplink& server, AgSet& ags)
    : server_(server), ags_(ags), returner_(loop, [this] { give_back(); }) {}

// Of length zero if nothing here will do.
AgExtent SpacePool::find(AgExtent wanted) const {
  const auto spare = spare_.find(wanted.start.ag);
  if (spare == spare_.end()) return {};
  const uint64_t granule = ags_.map().granule_blocks();
  AgExtent first_fit;
  for (const auto& piece : spare->second.find()) {
    const AgExtent front{{wanted.start.ag, piece.range.begin},
                         std::min(piece.range.length() / granule * granule, wanted.length)};
    if (front.start == wanted.start && front.length > 0) return front;
    if (first_fit.length == 0 && front.length == wanted.length) first_fit = front;
  }
  return first_fit;
}

Result<AgExtent> SpacePool::take(AgExtent wanted, uint64_t needed_blocks,
                                 std::span<const AgNumber> allowed) {
  if (const AgExtent found = find(wanted); found.length > 0) {
    spare_.at(found.start.ag).erase(found.blocks());
    return found;
  }
  wire::Reserve request;
  to_wire(AgExtent{wanted.start, std::max(wanted.length, kRefillBlocks)}, request.mutable_wanted());
  const uint64_t granule = ags_.map().granule_blocks();
  request.set_needed_blocks(needed_blocks);
  request.set_least_blocks(granule);
  for (const AgNumber ag : allowed) request.add_ags(raw(ag));
  const AgExtent granted = from_wire(TRY(server_.call(request)).granted());
  const uint64_t length = std::min(granted.length / granule * granule, wanted.length);
  put({granted.start + length, granted.length - length});
  return AgExtent{granted.start, length};
}

void SpacePool::put(AgExtent extent) {
  extent = ags_.map().owned_by(extent);
  if (extent.length == 0) return;
  RangeMap<BlockAddress>& spare = spare_[extent.start.ag];
  spare.assign(extent.blocks());
  const bool too_much =
      spare.total_length() > kMostSpareBlocks || spare.count() > kMostSpareExtents;
  returner_.schedule(too_much ? 0ns : kSpareTime);
}

void SpacePool::give_back() {
  const std::scoped_lock lock(giving_back_);
  std::vector<wire::GiveBack> requests;
  std::set<AgNumber> ags;
  for (const auto& [ag, spare] : std::exchange(spare_, {})) {
    if (!spare.empty()) ags.insert(ag);
    for (const auto& piece : spare.find()) {
      if (requests.empty() || requests.back().spaces_size() == kMostExtentsPerRequest) {
        requests.emplace_back();
      }
      to_wire(AgExtent{{ag, piece.range.begin}, piece.range.length()},
              requests.back().add_spaces());
    }
  }
  ags_.end_repeats(ags);
  // What the server does not take now, it takes when this client leaves.
  for (const wire::GiveBack& request : requests) {
    const auto reply = server_.call(request);
    if (!reply && server_.health()) log::error("cannot give space back: {}", reply.error().text());
  }
}

}  // namespace sanfs::client
