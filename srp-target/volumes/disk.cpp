#include "srp-target/volumes/disk.h"

#include "common/ag/device_finder.h"
#include "common/base/log.h"
#include "common/protocol/convert.h"

namespace sanfs::target {
namespace {

// Tools look for a filesystem's marks at the end of a device too, and must not find a volume's.
constexpr uint64_t kUnusedTailBlocks = kMiB / kBlockBytes;
// For the writes of a target that was killed to end.
constexpr Duration kClaimPatience = 10s;

}  // namespace

Disk::Disk(stored::Pool::Disk record) : record_(std::move(record)) {
  const uint64_t end = record_.blocks() - std::min(record_.blocks(), kUnusedTailBlocks);
  free.assign({BlockAddress(kDeviceHeaderBlocks), BlockAddress(end)});
  flusher_.note_write();  // By the last run.
}

Status Disk::open(World& world, const UniqueId& pool) {
  health_ = [&]() -> Status {
    const MemberDescription member{id_from_wire(record_.device()), record_.blocks(), 0,
                                   record_.path()};
    device_ =
        TRY(DeviceFinder(world, pool, DeviceFinder::Role::kServer).open_member(kPoolDisk, member));
    record_.set_path(device_->name());
    const Instant deadline = world.loop.now() + kClaimPatience;
    while (device_->claimed_by(kOwnerClaim) && world.loop.now() < deadline) world.loop.sleep(10ms);
    // A last owner that is silent had this target's state, which is now ours.
    const Owner owner{.address = std::string(Owner::kTarget), .is_alone = true};
    heartbeat_ = TRY(Heartbeat::start(world, *device_, {pool, kPoolDisk}, owner));
    heartbeat_->on_beat([this](const Status& beat) {
      if (beat) return;
      log::error("{} has failed: {}", record_.path(), beat.error().text());
      health_ = beat;
    });
    return {};
  }();
  return health_;
}

Status Disk::close() {
  if (!health_) return {};
  TRY(flush());
  TRY(heartbeat_->stop());
  return {};
}

Status Disk::erase() {
  TRY(health_);
  TRY(close());
  return erase_label(*device_);
}

Status Disk::read(BlockAddress first, MutableBytes into) {
  TRY(health_);
  return device_->read(first, into);
}

Status Disk::write(BlockAddress first, Bytes from) {
  TRY(health_);
  Status written = device_->write(first, from);
  flusher_.note_write();
  return written;
}

Status Disk::zero(BlockAddress first, uint64_t count) {
  TRY(health_);
  Status zeroed = device_->zero(first, count);
  flusher_.note_write();
  return zeroed;
}

Status Disk::flush() {
  TRY(health_);
  return flusher_.flush(*device_);
}

}  // namespace sanfs::target
