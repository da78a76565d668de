#include "srp-target/volumes/volume.h"

#include "common/io/buffer.h"

namespace sanfs::target {
namespace {

constexpr uint64_t kChunkBlocks = 4 * kMiB / kBlockBytes;

}  // namespace

Volume::Volume(Loop& loop, std::deque<Disk>& disks, Records& records, stored::Volume record)
    : loop_(loop),
      disks_(disks),
      record_(std::move(record)),
      places_(places_of(record_)),
      own_disks_(disks_under(places_)),
      blank_(records, key("blank/")),
      lost_(records, key("lost/")) {}

Volume::Places Volume::places_of(const stored::Volume& record) const {
  Places places;
  for (const auto& extent : record.extents()) {
    places.assign(VolumeRange::of(VolumeBlock(extent.at()), extent.blocks()),
                  {&disks_.at(extent.disk()), BlockAddress(extent.first())});
  }
  return places;
}

std::string Volume::key(std::string_view kind) const {
  return fmt::format("data/{}/{}", key_part(record_.identity()), kind);
}

Status Volume::load() {
  TRY(blank_.load());
  return lost_.load();
}

Status Volume::become(stored::Volume record, Records::Changes along_with) {
  const std::scoped_lock lock(changing_);
  const Places places = places_of(record);
  std::vector<VolumeRange> blank;
  Places zeroed;
  for (const VolumeRange gap : places_.gaps(places.span())) {
    for (const auto& [range, place] : places.find(gap)) {
      const Status quickly = place.disk->zero(place.block, range.length());
      if (!quickly && quickly.error().code != ENOTSUP) return quickly;
      quickly ? zeroed.assign(range, place) : blank.push_back(range);
    }
  }
  TRY(for_each_at_once(loop_, disks_under(zeroed), std::mem_fn(&Disk::flush)));
  along_with["volume/" + key_part(record.identity())] = record.SerializeAsString();
  TRY(blank_.change(blank, true, std::move(along_with)));
  record_ = std::move(record);
  places_ = places;
  own_disks_ = disks_under(places_);
  return {};
}

Status Volume::health() const {
  for (const Disk* disk : own_disks_) TRY(disk->health());
  return {};
}

Status Volume::read(VolumeBlock first, MutableBytes into) {
  const VolumeRange range = range_of(first, into);
  if (lost_.get().overlaps(range))
    return fail(EIO, "block {} was lost with its flash",
                lost_.get().find(range).front().range.begin.value);
  for (const auto& piece : blank_.get().find(range))
    std::ranges::fill(part_of(into, first, piece.range), std::byte{});
  for (const VolumeRange filled : blank_.get().gaps(range)) {
    for (const auto& [part, place] : places_.find(filled))
      TRY(place.disk->read(place.block, part_of(into, first, part)));
  }
  return {};
}

Status Volume::write(VolumeBlock first, Bytes from) {
  const VolumeRange range = range_of(first, from);
  if (blank_.get().overlaps(range)) TRY(fill_blanks(range));
  TRY(write_through(first, from));
  if (!lost_.get().overlaps(range)) return {};
  const std::scoped_lock lock(changing_);
  TRY(flush());
  return lost_.change({&range, 1}, false);
}

Status Volume::lose(std::span<const VolumeRange> ranges) {
  const std::scoped_lock lock(changing_);
  if (!ranges.empty()) ++loss_count_;
  return lost_.change(ranges, true);
}

RangeMap<VolumeBlock> Volume::lost_within(VolumeRange range) const {
  RangeMap<VolumeBlock> lost;
  for (const auto& piece : lost_.get().find(range)) lost.assign(piece.range);
  return lost;
}

// The marks stay on blocks that a share has given away, where no write will ever clear them.
uint64_t Volume::lost_blocks() const {
  uint64_t blocks = 0;
  for (const auto& lost : lost_.get().find()) {
    for (const auto& held : places_.find(lost.range)) blocks += held.range.length();
  }
  return blocks;
}

Status Volume::write_through(VolumeBlock first, Bytes from) {
  for (const auto& [part, place] : places_.find(range_of(first, from))) {
    TRY(place.disk->write(place.block, part_of(from, first, part)));
  }
  return {};
}

Status Volume::fill_blanks(VolumeRange range) {
  const std::scoped_lock lock(changing_);
  for (const auto& [part, present] : blank_.get().find(range.widened(kChunkBlocks))) {
    const size_t size = part.length() * kBlockBytes;
    const Buffer zeros = Buffer::allocate(size);
    std::ranges::fill(zeros.first(size), std::byte{});
    TRY(write_through(part.begin, zeros.first(size)));
    TRY(flush());
    TRY(blank_.change({&part, 1}, false));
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

Status Volume::flush() {
  return for_each_at_once(loop_, std::vector(own_disks_), std::mem_fn(&Disk::flush));
}

std::vector<Disk*> Volume::disks_under(const Places& places) {
  std::vector<Disk*> disks;
  for (const auto& piece : places.find()) {
    if (!std::ranges::contains(disks, piece.value.disk)) disks.push_back(piece.value.disk);
  }
  return disks;
}

}  // namespace sanfs::target
