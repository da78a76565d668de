#include "srp-target/volumes/stored_ranges.h"

namespace sanfs::target {

Status StoredRanges::load() {
  for (const auto& [end, begin] : TRY(records_.read(prefix_))) {
    if (end.size() != sizeof(uint64_t) || begin.size() != sizeof(uint64_t))
      return fail(EIO, "a volume's record is damaged");
    ranges_.assign(
        {view_as<Big<VolumeBlock>>(text_bytes(begin)), view_as<Big<VolumeBlock>>(text_bytes(end))});
  }
  return {};
}

Status StoredRanges::change(std::span<const VolumeRange> ranges, bool are_present,
                            Records::Changes along_with) {
  const auto apply = [&](RangeMap<VolumeBlock>& set) {
    for (const VolumeRange range : ranges) are_present ? set.assign(range) : set.erase(range);
  };
  RangeMap<VolumeBlock> nearby;
  for (const VolumeRange range : ranges) {
    for (const auto& piece :
         ranges_.find({range.begin - std::min<uint64_t>(range.begin.value, 1), range.end + 1}))
      nearby.assign(ranges_.piece_around(piece.range.begin));
  }
  for (const auto& piece : nearby.find())
    along_with[prefix_ + key_part(piece.range.end.value)] = std::nullopt;
  apply(nearby);
  for (const auto& piece : nearby.find())
    along_with[prefix_ + key_part(piece.range.end.value)] = key_part(piece.range.begin.value);
  TRY(records_.write(along_with));
  apply(ranges_);
  return {};
}

}  // namespace sanfs::target
