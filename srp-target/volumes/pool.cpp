#include "srp-target/volumes/pool.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::target {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kLongestName = 64;

Range<BlockAddress> blocks_of(const stored::Volume::Extent& extent) {
  return Range<BlockAddress>::of(BlockAddress(extent.first()), extent.blocks());
}

void add_extent(stored::Volume& record, uint32_t disk, BlockAddress first, VolumeRange range) {
  if (range.empty()) return;
  stored::Volume::Extent& extent = *record.add_extents();
  extent.set_disk(disk);
  extent.set_first(first.value);
  extent.set_blocks(range.length());
  extent.set_at(range.begin.value);
}

}  // namespace

Result<std::unique_ptr<Pool>> Pool::open(World& world, Records& records) {
  std::unique_ptr<Pool> pool(new Pool(world, records));
  TRY(pool->load());
  return pool;
}

Status Pool::load() {
  const auto found = TRY(records_.read("pool"));
  if (found.empty()) {
    record_.set_version(kVersion);
    to_wire(world_.random.next<UniqueId>(), record_.mutable_id());
    return records_.write({{"pool", record_.SerializeAsString()}});
  }
  if (!record_.ParseFromString(found.begin()->second))
    return fail(EIO, "the pool's record is damaged");
  if (record_.version() != kVersion) {
    return fail(ENOTSUP,
                "the state has format version {}, and this release of sanfs reads version {}",
                record_.version(), kVersion);
  }
  for (const auto& disk : record_.disks()) {
    const Status opened = disks_.emplace_back(disk).open(world_, id());
    if (!opened && opened.error().code == EBUSY) return opened;
    if (!opened) log::error("{}", opened.error().text());
  }
  for (const auto& [key, bytes] : TRY(records_.read("volume/"))) TRY(load_volume(bytes));
  return {};
}

Status Pool::load_volume(const std::string& bytes) {
  stored::Volume record;
  if (!record.ParseFromString(bytes)) return fail(EIO, "a volume's record is damaged");
  for (const auto& extent : record.extents()) {
    if (extent.disk() >= disks_.size() || !disks_[extent.disk()].free.covers(blocks_of(extent))) {
      return fail(EIO, "the record of volume {} names space that it cannot have", record.name());
    }
    disks_[extent.disk()].free.erase(blocks_of(extent));
  }
  return (volumes_[record.name()] = std::make_shared<Volume>(world_.loop, disks_, records_, record))
      ->load();
}

UniqueId Pool::id() const { return id_from_wire(record_.id()); }

Result<std::shared_ptr<Volume>> Pool::find(const std::string& name) const {
  const auto found = volumes_.find(name);
  if (found == volumes_.end()) return fail(ENOENT, "the target has no volume '{}'", name);
  return found->second;
}

Status Pool::add_disk(const stored::Pool::Disk& record) {
  if (std::ranges::contains(record_.disks(), record.device(), &stored::Pool::Disk::device)) {
    return fail(EEXIST, "{} is in the pool already", record.path());
  }
  absl::Cleanup undo = [&] { disks_.pop_back(); };
  TRY(disks_.emplace_back(record).open(world_, id()));
  stored::Pool changed = record_;
  *changed.add_disks() = disks_.back().record();
  TRY(records_.write({{"pool", changed.SerializeAsString()}}));
  record_ = changed;
  std::move(undo).Cancel();
  return {};
}

Status Pool::close() { return for_each_at_once(world_.loop, disks_, std::mem_fn(&Disk::close)); }

Result<std::shared_ptr<Volume>> Pool::create(stored::Volume record,
                                             std::span<const VolumeRange> ranges) {
  const std::string name = record.name();
  TRY(check_plain_name(name, kLongestName));
  if (volumes_.contains(name)) return fail(EEXIST, "the target has a volume '{}' already", name);
  if (volumes_.size() >= kMostVolumes)
    return fail(ENOSPC, "a target has at most {} volumes", kMostVolumes);
  if (std::ranges::any_of(ranges, &VolumeRange::empty))
    return fail(EINVAL, "a volume needs at least {}", format_size(kBlockBytes));
  const auto identity_of = [](const auto& entry) { return entry.second->record().identity(); };
  if (record.identity() == 0) record.set_identity(world_.random.next<uint64_t>() | 1);
  if (std::ranges::contains(volumes_, record.identity(), identity_of)) return fail(EEXIST);
  // Numbers go round, so that a host which still has an old one mounted does not write a new
  // volume.
  const auto lun_of = [](const auto& entry) { return entry.second->record().lun(); };
  do {
    record.set_lun(record_.next_lun());
    record_.set_next_lun((record.lun() + 1) % kMostLuns);
  } while (std::ranges::contains(volumes_, record.lun(), lun_of));
  const auto volume = std::make_shared<Volume>(world_.loop, disks_, records_, record);
  TRY(extend(*volume, ranges, {{"pool", record_.SerializeAsString()}}));
  return volumes_[name] = volume;
}

Status Pool::grow(Volume& volume, uint64_t blocks) {
  if (blocks < volume.block_count()) {
    return fail(EINVAL, "{} has {}, and a volume cannot shrink", volume.record().name(),
                format_size(volume.block_count() * kBlockBytes));
  }
  return extend(
      volume, std::array{VolumeRange{VolumeBlock(volume.block_count()), VolumeBlock(blocks)}}, {});
}

// From the emptiest disk, so that volumes spread over the disks and each lies on few.
Status Pool::extend(Volume& volume, std::span<const VolumeRange> ranges,
                    const Records::Changes& along_with) {
  std::vector<uint32_t> order;
  for (uint32_t index = 0; index < disks_.size(); ++index) {
    if (disks_[index].health()) order.push_back(index);
  }
  std::ranges::stable_sort(order, std::greater(),
                           [&](uint32_t index) { return disks_[index].free.total_length(); });
  stored::Volume record = volume.record();
  RangeMap<VolumeBlock> left;
  for (const VolumeRange range : ranges) left.assign(range);
  const uint64_t blocks = left.total_length();
  for (const uint32_t index : order) {
    for (auto [room, present] : disks_[index].free.find()) {
      while (!room.empty() && !left.empty()) {
        const VolumeRange next = left.piece_around(left.span().begin);
        const auto part = VolumeRange::of(next.begin, std::min(next.length(), room.length()));
        add_extent(record, index, room.begin, part);
        room.begin = room.begin + part.length();
        left.erase(part);
      }
    }
  }
  if (!left.empty()) {
    return fail(ENOSPC, "the target has only {} free; give it more with `sanfs volume add-disk`",
                format_size((blocks - left.total_length()) * kBlockBytes));
  }
  TRY(volume.become(record, along_with));
  for (const auto& extent : record.extents()) disks_[extent.disk()].free.erase(blocks_of(extent));
  return {};
}

Status Pool::shrink(Volume& volume, stored::Volume record, VolumeRange range,
                    absl::FunctionRef<void()> settle) {
  stored::Volume freed;
  record.clear_extents();
  for (const auto& extent : volume.record().extents()) {
    const auto whole = VolumeRange::of(VolumeBlock(extent.at()), extent.blocks());
    const auto add_part = [&](stored::Volume& to, VolumeRange within) {
      const VolumeRange part = whole.intersect(within);
      add_extent(to, extent.disk(), BlockAddress(extent.first()) + (part.begin - whole.begin),
                 part);
    };
    add_part(record, {{}, range.begin});
    add_part(freed, range);
    add_part(record, VolumeRange::from(range.end));
  }
  TRY(volume.become(std::move(record)));
  settle();
  for (const auto& extent : freed.extents()) {
    std::ignore = disks_[extent.disk()].zero(BlockAddress(extent.first()),
                                             extent.blocks());  // Only to shrink an image file.
    disks_[extent.disk()].free.assign(blocks_of(extent));
  }
  return {};
}

Status Pool::set_group(std::string group) {
  stored::Pool changed = record_;
  changed.set_group(std::move(group));
  TRY(records_.write({{"pool", changed.SerializeAsString()}}));
  record_ = changed;
  return {};
}

Status Pool::remove(Volume& volume) {
  const stored::Volume record = volume.record();
  TRY(records_.apply({{"volume/" + key_part(record.identity()), std::nullopt}}, volume.key("")));
  std::ignore = volume.discard(VolumeRange::all());  // Only to shrink an image file.
  for (const auto& extent : record.extents()) disks_[extent.disk()].free.assign(blocks_of(extent));
  volumes_.erase(record.name());
  return {};
}

}  // namespace sanfs::target
