#include "srp-target/volumes/volume.h"

#include "common/io/buffer.h"

namespace sanfs::target {
namespace {

constexpr uint64_t kChunkBlocks = 4 * kMiB / kBlockBytes;

// `bytes` holds the blocks from `first` on.
template <class Span>
Span part_of(Span bytes, VolumeBlock first, VolumeRange part) {
  return bytes.subspan((part.begin - first) * kBlockBytes, part.length() * kBlockBytes);
}

}  // namespace

Volume::Volume(Loop& loop, std::deque<Disk>& disks, Records& records, stored::Volume record)
    : loop_(loop),
      disks_(disks),
      records_(records),
      record_(std::move(record)),
      places_(places_of(record_)) {}

Volume::Places Volume::places_of(const stored::Volume& record) const {
  Places places;
  for (const auto& extent : record.extents()) {
    places.assign(VolumeRange::of(VolumeBlock(places.total_length()), extent.blocks()),
                  {&disks_.at(extent.disk()), BlockAddress(extent.first())});
  }
  return places;
}

std::string Volume::key(std::string_view kind) const {
  return fmt::format("data/{}/{}", key_part(record_.identity()), kind);
}

std::string Volume::blank_key(VolumeRange range) const {
  return key("blank/") + key_part(range.end.value);
}

Status Volume::load() {
  for (const auto& [end, begin] : TRY(records_.read(key("blank/")))) {
    if (end.size() != sizeof(uint64_t) || begin.size() != sizeof(uint64_t))
      return fail(EIO, "a record of volume {} is damaged", record_.name());
    blank_.assign(
        {view_as<Big<VolumeBlock>>(text_bytes(begin)), view_as<Big<VolumeBlock>>(text_bytes(end))});
  }
  return {};
}

Status Volume::become(stored::Volume record, Records::Changes along_with) {
  const std::scoped_lock lock(changing_blanks_);
  const Places places = places_of(record);
  RangeMap<VolumeBlock> blank = blank_;
  Places zeroed;
  for (const auto& [range, place] : places.find(VolumeRange::from(VolumeBlock(block_count())))) {
    const Status quickly = place.disk->zero(place.block, range.length());
    if (!quickly && quickly.error().code != ENOTSUP) return quickly;
    quickly ? zeroed.assign(range, place) : blank.assign(range);
  }
  TRY(flush(zeroed));
  for (const auto& piece : blank_.find()) along_with[blank_key(piece.range)] = std::nullopt;
  for (const auto& piece : blank.find())
    along_with[blank_key(piece.range)] = key_part(piece.range.begin.value);
  along_with["volume/" + key_part(record.identity())] = record.SerializeAsString();
  TRY(records_.write(along_with));
  record_ = std::move(record);
  places_ = places;
  blank_ = std::move(blank);
  return {};
}

Status Volume::health() const {
  for (const auto& extent : record_.extents()) TRY(disks_.at(extent.disk()).health());
  return {};
}

Status Volume::read(VolumeBlock first, MutableBytes into) {
  const auto range = VolumeRange::of(first, into.size() / kBlockBytes);
  for (const auto& piece : blank_.find(range))
    std::ranges::fill(part_of(into, first, piece.range), std::byte{});
  for (const VolumeRange filled : blank_.gaps(range)) {
    for (const auto& [part, place] : places_.find(filled))
      TRY(place.disk->read(place.block, part_of(into, first, part)));
  }
  return {};
}

Status Volume::write(VolumeBlock first, Bytes from) {
  const auto range = VolumeRange::of(first, from.size() / kBlockBytes);
  if (blank_.overlaps(range)) TRY(fill_blanks(range));
  return write_through(first, from);
}

Status Volume::write_through(VolumeBlock first, Bytes from) {
  for (const auto& [part, place] :
       places_.find(VolumeRange::of(first, from.size() / kBlockBytes))) {
    TRY(place.disk->write(place.block, part_of(from, first, part)));
  }
  return {};
}

Status Volume::fill_blanks(VolumeRange range) {
  const std::scoped_lock lock(changing_blanks_);
  const VolumeRange chunks{VolumeBlock(range.begin.value / kChunkBlocks * kChunkBlocks),
                           VolumeBlock(divide_up(range.end.value, kChunkBlocks) * kChunkBlocks)};
  for (const auto& [part, present] : blank_.find(chunks)) {
    const size_t size = part.length() * kBlockBytes;
    const Buffer zeros = Buffer::allocate(size);
    std::ranges::fill(zeros.first(size), std::byte{});
    TRY(write_through(part.begin, zeros.first(size)));
    TRY(flush());
    const VolumeRange whole = blank_.piece_around(part.begin);
    Records::Changes changes{{blank_key(whole), std::nullopt}};
    for (const VolumeRange rest :
         {VolumeRange{whole.begin, part.begin}, VolumeRange{part.end, whole.end}}) {
      if (!rest.empty()) changes[blank_key(rest)] = key_part(rest.begin.value);
    }
    TRY(records_.write(changes));
    blank_.erase(part);
  }
  return {};
}

Status Volume::discard(VolumeRange range) {
  for (const auto& [part, place] : places_.find(range)) {
    const Status zeroed = place.disk->zero(place.block, part.length());
    if (!zeroed && zeroed.error().code != ENOTSUP) return zeroed;
  }
  return {};
}

Status Volume::flush() { return flush(places_); }

Status Volume::flush(const Places& places) {
  std::vector<Disk*> disks;
  for (const auto& piece : places.find()) {
    if (!std::ranges::contains(disks, piece.value.disk)) disks.push_back(piece.value.disk);
  }
  return for_each_at_once(loop_, disks, [](Disk* disk) { return disk->flush(); });
}

}  // namespace sanfs::target
