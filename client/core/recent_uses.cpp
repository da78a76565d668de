#include "client/core/recent_uses.h"

namespace sanfs::client {
namespace {

constexpr size_t kMostUses = 64;
constexpr Duration kRecent = 200ms;

}  // namespace

void RecentUses::note(ByteRange range, Instant now) {
  // A program that has moved on from one unit to the next is unlikely to come back.
  auto use = std::ranges::find_if(uses_, [&](const Use& earlier) {
    return earlier.range.begin <= range.begin && range.begin <= earlier.range.end;
  });
  if (use == uses_.end() && uses_.size() < kMostUses) use = uses_.emplace(use);
  if (use == uses_.end()) use = std::ranges::min_element(uses_, {}, &Use::time);
  *use = {range, now};
}

ByteRange RecentUses::widen(ByteRange asked, Instant now) const {
  ByteRange wide = ByteRange::all();
  for (const auto& [range, time] : uses_) {
    if (time + kRecent < now) continue;
    if (range.begin < asked.begin) wide.begin = std::max(wide.begin, range.end);
    if (range.end > asked.end) wide.end = std::min(wide.end, range.begin);
  }
  return {std::min(wide.begin, asked.begin), std::max(wide.end, asked.end)};
}

}  // namespace sanfs::client
