#include "mds/store/metadata_device.h"

#include <cstring>

#include "common/ag/device_finder.h"
#include "common/base/log.h"

namespace sanfs::mds {
namespace {

constexpr Duration kReportInterval = 500ms;
constexpr uint64_t kCopyBlocks = kMiB / kBlockBytes;

std::array<MemberBlock, 2> both_halves(BlockAddress block) {
  return {MemberBlock{0, block}, MemberBlock{1, block}};
}

Result<MirrorBlock> read_own_mirror(BlockDevice& device, const Label& label) {
  auto mirror = read_mirror(device, label);
  return mirror ? mirror : fail(EIO, "{}: {}", device.name(), mirror.error().text());
}

// A half, and what it knows of the other.
struct Half {
  std::unique_ptr<BlockDevice> device;
  MirrorBlock mirror;

  [[nodiscard]] MemberDescription peer() const {
    return {.device = mirror.peer,
            .beat = mirror.peer_beat,
            .path = std::string(mirror.peer_path.get()),
            .state = mirror.peer_is_stale != 0 ? MemberState::kStale : MemberState::kSound};
  }
};

Result<Half> find_half(World& world, const Label& label, const MemberDescription& wanted,
                       Access access) {
  using enum DeviceFinder::Role;
  if (wanted.device == UniqueId()) return fail(ENODEV);
  // Not as a server, which might write to one that has an owner.
  DeviceFinder finder(world, label.filesystem, access == Access::kRead ? kChecker : kClient);
  auto device = TRY(finder.open_member(kMetadataDevice, wanted));
  const MirrorBlock mirror = TRY(read_own_mirror(*device, label));
  return Half{std::move(device), mirror};
}

// A copy that was made of this half before the other's last start or stop has too low a beat.
bool is_superseded(const Half& half, const Half& other, const Label& label) {
  if (other.mirror.is_stale != 0) return false;
  if (half.mirror.is_stale != 0 || other.mirror.generation > half.mirror.generation) return true;
  const auto owner = read_owner(*half.device, label);
  return other.mirror.generation == half.mirror.generation && owner &&
         owner->beat < other.mirror.peer_beat;
}

}  // namespace

Result<Label> read_metadata_label(BlockDevice& device, Access access) {
  const auto label = TRY(read_label(device));
  if (!label) {
    return fail(EINVAL, "{} is not a sanfs metadata device; mkmds makes one", device.name());
  }
  if (label->ag != kMetadataDevice) {
    return fail(EINVAL, "{} is a member of AG {}, not a metadata device", device.name(),
                raw(label->ag));
  }
  TRY(check_format(*label, device, access));
  return *label;
}

Result<std::unique_ptr<BlockDevice>> open_either_half(World& world,
                                                      std::span<const std::string> paths,
                                                      Access access) {
  Status first;
  for (const std::string& path : paths) {
    auto device = world.devices.open(path, access);
    const auto label = device ? read_metadata_label(**device, access) : fail(device.error());
    if (label) return device;
    if (first) first = fail(label.error());
  }
  return fail(first.error());
}

MetadataDevice::MetadataDevice(World& world, const Label& label, std::vector<Member> members)
    : DeviceSet(world.loop, members.front().device->name(), members),
      world_(world),
      label_(label),
      reporter_(world.loop,
                [this] {
                  if (health_) reporter_.schedule(kReportInterval);
                  if (on_beat_) on_beat_(health_);
                }),
      pulses_(
          world, label, halves_.size(),
          [this](size_t half, const Error& why) { std::ignore = do_without(half, why); },
          [this](size_t half) { return is_readable(1 - half); }) {}

Result<std::unique_ptr<MetadataDevice>> MetadataDevice::open(World& world,
                                                             std::unique_ptr<BlockDevice> half,
                                                             Access access) {
  const Label label = TRY(read_metadata_label(*half, access));
  const MirrorBlock given = TRY(read_own_mirror(*half, label));
  Half first{std::move(half), given};
  auto second = find_half(world, label, first.peer(), access);
  if (second && is_superseded(first, *second, label)) {
    first = std::move(*second);
    second = find_half(world, label, first.peer(), access);
  }
  if (first.mirror.is_stale != 0) {
    return fail(ESTALE, "{} is a half of a mirror that has not been filled; name the other half",
                first.device->name());
  }
  MemberDescription peer = first.peer();
  if (second && !peer.is_in_use() && second->mirror.peer_is_stale != 0 &&
      second->mirror.generation == first.mirror.generation) {
    return fail(EIO, "{} and {} have each gone on without the other; take the wrong one away",
                first.device->name(), second->device->name());
  }
  if (second) peer.path = second->device->name();
  peer.is_missing = peer.is_in_use() && !second;

  const MemberDescription own{.device = first.mirror.device, .path = first.device->name()};
  std::vector<Member> members{{std::move(first.device)}, {nullptr, peer.state}};
  if (peer.is_in_use()) members.back().device = std::move(second->device);
  std::unique_ptr<MetadataDevice> self(new MetadataDevice(world, label, std::move(members)));
  self->halves_ = {own, peer};
  self->generation_ = first.mirror.generation;
  self->may_be_outdated_ = peer.device != UniqueId() && !second;
  if (peer.is_missing) self->problems_[1] = second.error().text();
  return self;
}

Result<MemberDescription> MetadataDevice::label_spare(BlockDevice& device,
                                                      const UniqueId& filesystem, Random& random) {
  const MirrorBlock mirror{.device = random.next<UniqueId>(), .peer_is_stale = 1, .is_stale = 1};
  TRY(write_mirror(device, {filesystem, kMetadataDevice}, mirror));
  TRY(write_superblocks(device, filesystem, kMetadataDevice, MasterSuperblock{}));
  return MemberDescription{mirror.device, device.block_count(), 0, device.name()};
}

Status MetadataDevice::take(const Owner& owner) {
  owner_ = owner;
  std::array<Status, 2> taken;
  TRY(for_each_at_once(loop(), taken, [&](Status& outcome) -> Status {
    const size_t half = &outcome - taken.data();
    outcome = is_readable(half) ? pulses_.start(half, members()[half].device, owner) : fail(ENODEV);
    if (!outcome) return outcome.error().code == EBUSY ? outcome : Status();
    if (TRY(read_own_mirror(*members()[half].device, label_)).generation <= generation_) return {};
    return fail(EBUSY, "the mirror of {} has just changed; try again", name());
  }));
  if (!taken[0] && !taken[1]) return taken[0];
  on_failure([this](size_t half, const Error& why) { return do_without(half, why); });
  reporter_.schedule(kReportInterval);
  for (size_t half = 0; half < taken.size(); ++half) {
    if (!taken[half] && is_readable(half)) TRY(do_without(half, taken[half].error()));
  }
  return may_be_outdated() ? Status() : record_beats(&Heartbeat::beat);
}

Status MetadataDevice::go_on_alone(uint64_t witnessed) {
  generation_ = std::max(generation_, witnessed) + 2;
  return halves_[1].is_missing ? do_without(1, {EIO, problems_[1]}) : record(0);
}

// Where they differ, the first half wins unless its block is torn or damaged.
Status MetadataDevice::reconcile_journal() {
  const MasterSuperblock master = TRY(read_master(*this, label_));
  const auto journal = Range<BlockAddress>::of(master.journal, master.journal_blocks);
  std::array<std::vector<Block>, 2> copies;
  for (BlockAddress at = journal.begin; at < journal.end && is_readable(0) && is_readable(1);
       at = at + kCopyBlocks) {
    TRY(for_each_at_once(loop(), both_halves(at), [&](const MemberBlock& cell) -> Status {
      copies[cell.member].resize(std::min(kCopyBlocks, journal.end - at));
      const Status read = read_cell(cell, std::as_writable_bytes(std::span(copies[cell.member])));
      return read ? read : do_without(cell.member, read.error());
    }));
    for (size_t index = 0; index < copies[0].size() && is_readable(0) && is_readable(1); ++index) {
      const Bytes first = copies[0][index];
      const Bytes second = copies[1][index];
      if (std::memcmp(first.data(), second.data(), kBlockBytes) == 0) continue;
      TRY(write(at + index, is_sealed(first) ? first : second));
    }
  }
  return flush();
}

void MetadataDevice::on_beat(std::move_only_function<void(const Status&)> handler) {
  on_beat_ = std::move(handler);
  if (on_beat_ && !health_) reporter_.schedule();
}

Status MetadataDevice::beat() {
  return pulses_.for_each([&](size_t half, Pulses::Pulse& pulse) {
    const auto count = pulse.heartbeat->beat();
    return count ? Status() : do_without(half, count.error());
  });
}

Status MetadataDevice::stop() { return record_beats(&Heartbeat::stop); }

Status MetadataDevice::record(size_t half) {
  const MemberDescription& peer = halves_.at(1 - half);
  const std::shared_ptr<BlockDevice> device = members()[half].device;
  if (!device) return {};
  return write_mirror(*device, label_,
                      {.device = halves_[half].device,
                       .peer = peer.device,
                       .generation = generation_,
                       .peer_beat = peer.beat,
                       .peer_is_stale = peer.state != MemberState::kSound,
                       .is_stale = halves_[half].state != MemberState::kSound,
                       .peer_path = decltype(MirrorBlock::peer_path)(peer.path)});
}

Status MetadataDevice::record_beats(Result<uint64_t> (Heartbeat::*beat)()) {
  TRY(pulses_.for_each([&](size_t half, Pulses::Pulse& pulse) {
    const auto count = (*pulse.heartbeat.*beat)();
    if (count) halves_[half].beat = *count;
    return count ? Status() : do_without(half, count.error());
  }));
  TRY(flush());
  for (size_t half = 0; half < halves_.size(); ++half) {
    std::unique_lock lock(changing_);
    const Status recorded = record(half);
    lock.unlock();
    if (!recorded) TRY(do_without(half, recorded.error()));
  }
  return {};
}

// A half that refuses this program, or has another's name on it, has not failed.
Status MetadataDevice::do_without(size_t half, const Error& why) {
  Status outcome = why.code == EBUSY || why.code == EBADE ? fail(why) : mark_stale(half, why);
  if (outcome || !health_) return outcome;
  health_ = outcome;
  reporter_.schedule();
  return outcome;
}

Status MetadataDevice::mark_stale(size_t half, const Error& why) {
  const std::scoped_lock lock(changing_);
  TRY(health_);
  if (halves_[half].state == MemberState::kStale) return {};
  if (!is_readable(1 - half)) return fail(why);
  if (members()[half].device) members()[half].device->stop_waiting();
  log::error("the metadata mirror goes on without {}: {}", halves_[half].path, why.text());
  halves_[half].state = MemberState::kStale;
  halves_[half].is_missing = false;
  problems_[half] = why.text();
  ++generation_;
  TRY(record(1 - half));
  if (witness_) witness_(generation_);
  set_member(half, {nullptr, MemberState::kStale});
  pulses_.stop(half);
  return {};
}

Status MetadataDevice::begin_rebuild(size_t half,
                                     const std::optional<MemberDescription>& replacement,
                                     const Areas& in_use, uint64_t total_blocks) {
  const std::scoped_lock one_at_a_time(rebuilding_);
  if (half >= halves_.size()) return fail(EINVAL, "the halves of the metadata mirror are 0 and 1");
  if (!is_readable(1 - half))
    return fail(EBUSY, "{} is the only sound copy of the metadata", halves_[half].path);
  if (!replacement && halves_[half].state == MemberState::kRebuilding) return {};
  if (!replacement && is_readable(half))
    return fail(EINVAL, "{} is sound; name a device to replace it with", halves_[half].path);
  MemberDescription next = replacement.value_or(halves_[half]);
  if (next.device == UniqueId()) return fail(EINVAL, "name a device for the mirror");
  if (next.path.size() > MirrorBlock::kLongestPath) return fail_system(ENAMETOOLONG, next.path);
  next.blocks = total_blocks;
  const std::shared_ptr<BlockDevice> device =
      TRY(DeviceFinder(world_, label_.filesystem, DeviceFinder::Role::kServer)
              .open_member(kMetadataDevice, next));
  TRY(mark_stale(half, {EIO, "it is being replaced"}));
  TRY(pulses_.start_alone(half, device, owner_));

  const std::scoped_lock lock(changing_);
  halves_[half] = {
      .device = next.device, .path = device->name(), .state = MemberState::kRebuilding};
  problems_[half].clear();
  set_member(half, {device, MemberState::kRebuilding});
  uncopied_.clear();
  for (const auto& area : in_use) uncopied_.assign(area);
  blocks_to_copy_ = uncopied_.total_length();
  TRY(record(half));
  return record(1 - half);
}

Result<std::pair<uint64_t, uint64_t>> MetadataDevice::copy_next() {
  const std::scoped_lock one_at_a_time(rebuilding_);
  const size_t half = is_readable(0) ? 1 : 0;
  if (halves_[half].state == MemberState::kRebuilding && !uncopied_.empty()) {
    const auto rest = uncopied_.piece_around(uncopied_.span().begin);
    std::vector<Block> blocks(std::min(kCopyBlocks, rest.length()));
    TRY(writes_.shut([&]() -> Status {
      TRY(read(rest.begin, std::as_writable_bytes(std::span(blocks))));
      return write_mirrored(std::array{MemberBlock{half, rest.begin}},
                            std::as_bytes(std::span(blocks)));
    }));
    uncopied_.erase(Range<BlockAddress>::of(rest.begin, blocks.size()));
  }
  if (uncopied_.empty()) TRY(end_rebuild(half));
  if (halves_[half].state == MemberState::kStale)
    return fail(EIO, "{} is stale: {}", halves_[half].path, problems_[half]);
  return std::pair(blocks_to_copy_ - uncopied_.total_length(), blocks_to_copy_);
}

// The old half goes first, since it may yet be used alone if it does not know.
Status MetadataDevice::end_rebuild(size_t half) {
  TRY(flush());
  {
    const std::scoped_lock lock(changing_);
    if (halves_[half].state != MemberState::kRebuilding) return {};
    halves_[half].state = MemberState::kSound;
    set_member(half, {members()[half].device});
    ++generation_;
    TRY(record(1 - half));
  }
  log::info("{} is a sound half of the metadata mirror", halves_[half].path);
  return record_beats(&Heartbeat::beat);
}

uint64_t MetadataDevice::block_count() const {
  uint64_t count = std::numeric_limits<uint64_t>::max();
  for (const Member& member : members()) {
    if (member.device) count = std::min(count, member.device->block_count());
  }
  return count;
}

Status MetadataDevice::measure() {
  for (const Member& member : std::vector(members())) {
    if (member.device) TRY(member.device->measure());
  }
  return {};
}

Status MetadataDevice::read(BlockAddress first, MutableBytes into) {
  return read_mirrored(both_halves(first), into);
}

Status MetadataDevice::write(BlockAddress first, Bytes from) {
  return writes_.pass([&] {
    const std::array cells = both_halves(first);
    // One that has no mirror is spared the fibers.
    return write_mirrored(std::span(cells).first(members()[1].state == MemberState::kStale ? 1 : 2),
                          from);
  });
}

}  // namespace sanfs::mds
