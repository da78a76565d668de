#include "mds/tree/layout.h"

namespace sanfs::mds {
namespace {

constexpr size_t kVisitExtents = 1024;
constexpr size_t kAllExtents = std::numeric_limits<size_t>::max();

Extent part_of(const Extent& extent, LayoutRange range) {
  const LayoutRange part = extent.range.intersect(range);
  return {part, extent.location + (part.begin - extent.range.begin), extent.unwritten};
}

bool continues(const Extent& left, const Extent& right) {
  return left.range.end == right.range.begin && left.unwritten == right.unwritten &&
         left.location + left.range.length() == right.location;
}

}  // namespace

Result<std::vector<Extent>> Layout::read(LayoutRange range, size_t limit) {
  std::vector<Extent> found;
  if (inode_.form != FileForm::kSpilledExtents) {
    for (const Extent& extent : inode_.extents) {
      if (extent.range.overlaps(range) && found.size() < limit) found.push_back(extent);
    }
    return found;
  }
  const auto is_ours = [&](const Cursor& cursor) {
    return cursor.valid() && cursor.key<ExtentKey>().inode == inode_.number();
  };
  Cursor cursor = TRY(tree_.at_most(key_of(range.begin)));
  if (!is_ours(cursor)) cursor = TRY(tree_.at_least(key_of(range.begin)));
  while (is_ours(cursor) && found.size() < limit) {
    const Extent extent = from_record(TRY(cursor.value_as<ExtentRecord>()));
    if (extent.range.begin >= range.end) break;
    if (extent.range.overlaps(range)) found.push_back(extent);
    TRY(cursor.next());
  }
  return found;
}

Status Layout::for_each(absl::FunctionRef<void(const Extent&)> visit) {
  for (LayoutBlock from;;) {
    const auto extents = TRY(read(LayoutRange::from(from), kVisitExtents));
    std::ranges::for_each(extents, visit);
    if (extents.size() < kVisitExtents) return {};
    from = extents.back().range.end;
  }
}

Status Layout::clear_all_copies(LayoutRange range, Allocator& allocator) {
  for (uint32_t replica = 0; replica < inode_.striping.replicas; ++replica)
    TRY(release(inode_.striping.in_replica(range, replica), kAllExtents, allocator));
  return {};
}

Status Layout::map(Extent extent, Allocator& allocator) {
  TRY(release(extent.range, kAllExtents, allocator));
  return insert(extent);
}

Status Layout::mark_written(Extent extent) {
  const auto old = TRY(unmap(extent.range, kAllExtents));
  if (old != std::vector{extent}) {
    return fail(EINVAL, "{} is not an unwritten part of inode {}", describe(extent.location),
                raw(inode_.number()));
  }
  extent.unwritten = false;
  return insert(extent);
}

void Layout::set_head(std::string bytes) {
  bytes.erase(bytes.find_last_not_of('\0') + 1);
  if (!inode_.head.empty()) --inode_.attributes.blocks;
  if (!bytes.empty()) ++inode_.attributes.blocks;
  inode_.head = std::move(bytes);
}

Status Layout::insert(Extent extent) {
  if (inode_.striping.offset_of(extent.range.begin) == FileOffset() && !extent.unwritten)
    set_head({});
  const LayoutRange around{LayoutBlock(std::max<uint64_t>(extent.range.begin.value, 1) - 1),
                           extent.range.end + 1};
  for (const Extent& neighbour : TRY(read(around, 2))) {
    if (continues(neighbour, extent)) {
      extent = {{neighbour.range.begin, extent.range.end}, neighbour.location, extent.unwritten};
    } else if (continues(extent, neighbour)) {
      extent.range.end = neighbour.range.end;
    } else {
      continue;
    }
    TRY(erase(neighbour));
  }
  return put(extent);
}

Result<bool> Layout::free(ByteRange bytes, Allocator& allocator, size_t& budget,
                          uint64_t granule_blocks) {
  if (std::string head = inode_.head; bytes.begin.value < head.size()) {
    std::fill_n(&head[bytes.begin.value], std::min(bytes.length(), head.size() - bytes.begin.value),
                '\0');
    set_head(std::move(head));
  }
  for (const LayoutRange part :
       inode_.striping.parts(bytes_of(blocks_within(bytes).narrowed(granule_blocks)))) {
    if (inode_.attributes.blocks == 0) break;
    budget -= TRY(release(part, budget, allocator));
    if (budget == 0) return false;
  }
  if (inode_.form == FileForm::kSpilledExtents && inode_.attributes.blocks == 0) {
    inode_.form = FileForm::kExtents;
  }
  return true;
}

Result<std::vector<Extent>> Layout::unmap(LayoutRange range, size_t limit) {
  auto extents = TRY(read(range, limit));
  for (Extent& extent : extents) {
    TRY(erase(extent));
    TRY(put(part_of(extent, {LayoutBlock(), range.begin})));
    TRY(put(part_of(extent, LayoutRange::from(range.end))));
    extent = part_of(extent, range);
  }
  return extents;
}

Result<size_t> Layout::release(LayoutRange range, size_t limit, Allocator& allocator) {
  const auto extents = TRY(unmap(range, limit));
  for (const Extent& extent : extents) TRY(allocator.release(extent.space()));
  if (extents.empty() || extents.back().unwritten) return extents.size();
  // What is left of a row would be left in free space.
  const Extent& last = extents.back();
  const AgExtent behind{last.location + last.range.length(), 1};
  if (last.range.end == range.end && allocator.owned_by(behind).length == 0) {
    for (const Extent& next : TRY(read(LayoutRange::of(range.end, 1), 1))) {
      if (continues(last, next))
        return fail(EINVAL, "{} is in the middle of a row", describe(behind.start));
    }
  }
  return extents.size();
}

Status Layout::put(const Extent& extent) {
  if (extent.range.empty()) return {};
  inode_.attributes.blocks += extent.range.length();
  std::vector<Extent>& extents = inode_.extents;
  const auto start = [](const Extent& other) { return other.range.begin; };
  extents.insert(std::ranges::lower_bound(extents, extent.range.begin, {}, start), extent);
  if (inode_.form == FileForm::kExtents && extents.size() <= kInlineExtents) return {};
  inode_.form = FileForm::kSpilledExtents;
  for (const Extent& spilled : std::exchange(extents, {})) {
    TRY(tree_.put(key_of(spilled.range.begin), packed_bytes(to_record(spilled))));
  }
  return {};
}

Status Layout::erase(const Extent& extent) {
  inode_.attributes.blocks -= extent.range.length();
  if (inode_.form == FileForm::kSpilledExtents) return tree_.erase(key_of(extent.range.begin));
  std::erase(inode_.extents, extent);
  return {};
}

}  // namespace sanfs::mds
