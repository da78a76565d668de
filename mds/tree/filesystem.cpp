#include "mds/tree/filesystem.h"

#include "common/base/log.h"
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

Result<std::unique_ptr<Filesystem>> Filesystem::open(World& world,
                                                     std::unique_ptr<BlockDevice> device,
                                                     const Options& options) {
  const Label label = TRY(read_metadata_label(*device, Access::kWrite));
  Owner owner = options.owner;
  if (owner.fence) owner.fence = once_for_each_host(std::move(owner.fence));
  std::unique_ptr<Filesystem> self(new Filesystem);
  self->device_ = std::move(device);
  self->heartbeat_ = TRY(Heartbeat::start(world, *self->device_, label, owner));
  self->store_ =
      TRY(Store::open(world.loop, *self->device_, label, Access::kWrite, options.cache_pages));
  self->ags_ = std::make_unique<AgTable>(world, *self->store_, owner);
  self->heartbeat_->on_beat([&store = *self->store_](const Status& beat) {
    if (!beat) store.abandon(beat.error());
  });
  TRY(self->recover());
  return self;
}

// A checkpoint may be writing to the AGs' devices, and a beat may be about to end.
Filesystem::~Filesystem() {
  if (heartbeat_) heartbeat_->on_beat(nullptr);
  if (store_) store_->stop_checkpoints();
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
  const auto unfinished = TRY(
      transact(*store_, [](Transaction& transaction) { return Unfinished(transaction).all(); }));
  for (const InodeNumber number : unfinished) finish_trimming(number);
  TRY(set_state(MountState::kMounted));
  return store_->sync();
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
  TRY(heartbeat_->stop());
  return {};
}

}  // namespace sanfs::mds
