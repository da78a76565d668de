#include "mds/tree/filesystem.h"

#include "common/base/log.h"
#include "mds/space/ag_list.h"
#include "mds/space/grants.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

// Each device of a takeover asks, and once is enough.
FenceCommand once_for_each_host(FenceCommand command) {
  struct Memory {
    Mutex fencing;
    std::set<std::pair<uint64_t, uint32_t>> fenced;
  };
  return [command = std::move(command),
          memory = std::make_shared<Memory>()](const Host& host) -> Status {
    const std::scoped_lock lock(memory->fencing);
    if (!memory->fenced.contains({host.boot, host.process})) TRY(command(host));
    memory->fenced.emplace(host.boot, host.process);
    return {};
  };
}

Result<std::vector<AgExtent>> find_used_extents(Transaction& transaction, AgNumber ag) {
  std::vector<AgExtent> used;
  const auto note = [&](AgExtent extent) {
    if (extent.start.ag == ag) used.push_back(extent);
  };
  TRY(Grants(transaction).for_each([&](ClientId /*client*/, AgExtent extent) { note(extent); }));
  TRY(DirectoryTree(transaction)
          .list_everything([&](const Entry& /*entry*/, const Inode* found) -> Result<bool> {
            if (found == nullptr) return true;
            Inode inode = *found;
            TRY(Layout(transaction, inode).for_each([&](const Extent& it) { note(it.space()); }));
            return true;
          }));
  return used;
}

}  // namespace

Result<uint64_t> witnessed_generation(World& world, MetadataDevice& device) {
  const Label& label = device.label();
  const auto store =
      TRY(Store::open(world.loop, device, label, Access::kRead, Store::kDefaultCachePages));
  const auto entries =
      TRY(transact(*store, [](Transaction& step) { return AgList(step).entries(); }));
  DeviceFinder finder(world, label.filesystem, DeviceFinder::Role::kChecker);
  std::optional<uint64_t> latest;
  for (const AgEntry& entry : entries) {
    for (const MemberDescription& member : description_of(entry).members) {
      const auto found = finder.open_member(entry.number, member);
      const auto owner =
          found ? read_owner(**found, {label.filesystem, entry.number}) : fail(ENODEV);
      if (owner) latest = std::max(latest.value_or(0), owner->generation.get());
    }
  }
  if (latest || entries.empty()) return latest.value_or(0);
  return fail(ENODEV, "neither the other half of {} nor any AG is in sight", device.name());
}

Status require_current(World& world, MetadataDevice& device) {
  if (!device.may_be_outdated() || TRY(witnessed_generation(world, device)) <= device.generation())
    return {};
  return fail(ESTALE, "{} is stale, since its mirror went on without it; bring back {}",
              device.name(), device.halves()[1].path);
}

Result<std::unique_ptr<Filesystem>> Filesystem::open(World& world,
                                                     std::unique_ptr<BlockDevice> device,
                                                     const Options& options) {
  return take(world, TRY(MetadataDevice::open(world, std::move(device), Access::kWrite)), options);
}

Result<std::unique_ptr<Filesystem>> Filesystem::take(World& world,
                                                     std::unique_ptr<MetadataDevice> device,
                                                     const Options& options) {
  Owner owner = options.owner;
  if (owner.fence) owner.fence = once_for_each_host(std::move(owner.fence));
  std::unique_ptr<Filesystem> self(new Filesystem);
  self->device_ = std::move(device);
  MetadataDevice& metadata = *self->device_;
  TRY(metadata.take(owner));
  TRY(require_current(world, metadata));
  if (metadata.may_be_outdated()) TRY(metadata.go_on_alone(0));
  TRY(metadata.reconcile_journal());
  self->store_ =
      TRY(Store::open(world.loop, metadata, metadata.label(), Access::kWrite, options.cache_pages));
  self->ags_ = std::make_unique<AgTable>(world, *self->store_, owner);
  metadata.set_witness(std::bind_front(&AgTable::witness, self->ags_.get()));
  metadata.on_beat([&store = *self->store_](const Status& beat) {
    if (!beat) store.abandon(beat.error());
  });
  TRY(self->recover());
  return self;
}

// A checkpoint may be writing to the AGs' devices, and a beat may be about to end.
Filesystem::~Filesystem() {
  if (device_) device_->on_beat(nullptr);
  if (store_) store_->stop_checkpoints();
  if (device_) device_->set_witness(nullptr);
}

Status Filesystem::recover() {
  const MasterSuperblock master = TRY(transact(*store_, std::mem_fn(&Transaction::master)));
  next_number_ = numbers_end_ = master.next_inode;
  if (master.state == MountState::kUnderRepair) {
    return fail(EIO, "a repair of {} is unfinished; run fsck.sanfs -y", device_->name());
  }
  if (master.state != MountState::kClean) {
    log::info("{} was not stopped cleanly; replaying its journal", device_->name());
  }
  TRY(ags_->load([&](AgNumber ag) {
    return transact(*store_, [&](Transaction& scan) { return find_used_extents(scan, ag); });
  }));
  ags_->gives_up_on_silence = master.copies != Copies::kNeverAsked;
  if (device_->generation() > 0) ags_->witness(device_->generation());
  const auto unfinished = TRY(
      transact(*store_, [](Transaction& transaction) { return Unfinished(transaction).all(); }));
  for (const InodeNumber number : unfinished) finish_trimming(number);
  TRY(set_state(MountState::kMounted));
  return store_->sync();
}

Result<std::pair<uint64_t, uint64_t>> Filesystem::grow() {
  TRY(device_->measure());
  MasterSuperblock grown;
  const uint64_t before = TRY(transact(*store_, [&](Transaction& transaction) -> Result<uint64_t> {
    MasterSuperblock& master = *TRY(transaction.edit_master());
    const uint64_t blocks = master.total_blocks;
    master.total_blocks = std::max(blocks, std::min(device_->block_count(), master.most_blocks()));
    master.free_blocks += master.total_blocks - blocks;
    // The last block of the bitmap may have been passed as full.
    master.bitmap_cursor -= master.bitmap_cursor > 0 ? 1 : 0;
    grown = master;
    return blocks;
  }));
  TRY(store_->checkpoint());
  grown.state = MountState::kClean;
  TRY(write_body(*device_, store_->filesystem(), device_->label().at(kSuperblockCopyAddress),
                 grown));
  TRY(device_->flush());
  return std::pair(before, grown.total_blocks.get());
}

Result<InodeNumber> Filesystem::take_numbers(uint64_t count) {
  constexpr uint64_t kNumbersAhead = 65536;
  while (next_number_ + count > numbers_end_) {
    const uint64_t end = numbers_end_ + kNumbersAhead;
    const std::scoped_lock lock(numbering_);
    if (numbers_end_ >= end) continue;
    TRY(transact(*store_, [&](Transaction& transaction) -> Status {
      TRY(transaction.edit_master())->next_inode = end;
      return {};
    }));
    TRY(store_->sync());
    numbers_end_ = end;
  }
  return InodeNumber{std::exchange(next_number_, next_number_ + count)};
}

bool Filesystem::finish_trimming(InodeNumber number) {
  bool was_unfinished = false;
  const auto step = [&](Transaction& transaction) -> Result<bool> {
    if (!TRY(Unfinished(transaction).is_truncated(number))) return true;
    was_unfinished = true;
    Inode inode = TRY(DirectoryTree(transaction).load(number));
    size_t budget = Unfinished::kStepBudget;
    return Unfinished(transaction).trim_to_size(inode, *ags_, budget);
  };
  Result<bool> done = false;
  while (done && !*done) done = transact(*store_, step);
  untrimmed_.erase(number);
  if (done) return was_unfinished;
  log::error("cannot finish truncating inode {}: {}", raw(number), done.error().text());
  untrimmed_.insert(number);
  return was_unfinished;
}

Status Filesystem::require_trimmed(InodeNumber number) const {
  if (!untrimmed_.contains(number)) return {};
  return fail(EIO, "the truncation of inode {} is unfinished", raw(number));
}

Status Filesystem::set_state(MountState state) {
  return transact(*store_, [&](Transaction& transaction) -> Status {
    TRY(transaction.edit_master())->state = state;
    return {};
  });
}

Status Filesystem::close() {
  TRY(store_->checkpoint());  // The last write to the AGs, while their heartbeats still guard them.
  TRY(ags_->stop());
  TRY(set_state(MountState::kClean));
  TRY(store_->checkpoint());
  return device_->stop();
}

}  // namespace sanfs::mds
