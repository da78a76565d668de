#include "common/ag/heartbeat.h"

namespace sanfs {
namespace {

constexpr Duration kBeatInterval = 500ms;
// Two that start together both write, and then wait this long to see whose name stayed.
constexpr Duration kSettleTime = 100ms;

}  // namespace

Heartbeat::Heartbeat(Loop& loop, BlockDevice& device, const Label& label, const OwnerBlock& block)
    : loop_(loop), device_(device), label_(label), block_(block), pulse_(loop, [this] {
        if (beat()) pulse_.schedule(kBeatInterval);
        if (on_beat_) on_beat_(health_);
      }) {}

Result<std::unique_ptr<Heartbeat>> Heartbeat::start(World& world, BlockDevice& device,
                                                    const Label& label, const Owner& owner) {
  const OwnerBlock block = TRY(take_over(world, device, label, owner));
  const Instant began = world.loop.now();
  std::unique_ptr<Heartbeat> heartbeat(new Heartbeat(world.loop, device, label, block));
  TRY(heartbeat->write_block());
  if (device.repeats_writes()) TRY(device.flush());  // Or it might yet land over a rival's.
  // Members are taken only by the one that has won the metadata device.
  if (label.ag == kMetadataDevice) {
    // If the write was slow, a rival may have settled before it, and must have time to notice.
    world.loop.sleep(world.loop.now() - began < kSettleTime ? kSettleTime : 4 * kBeatInterval);
    TRY(heartbeat->beat());
  }
  heartbeat->pulse_.schedule(kBeatInterval);
  return heartbeat;
}

void Heartbeat::on_beat(std::move_only_function<void(const Status&)> handler) {
  on_beat_ = std::move(handler);
  if (on_beat_ && !health_) pulse_.schedule();
}

Status Heartbeat::write_block() {
  return write_body(device_, label_.filesystem, label_.at(kOwnerAddress), block_);
}

Result<uint64_t> Heartbeat::write_next(bool leaves) {
  const std::scoped_lock lock(writing_);
  TRY(health_);
  health_ = [&]() -> Status {
    const Instant began = loop_.now();
    const OwnerBlock found = TRY(read_owner(device_, label_));
    if (found.owner != block_.owner) return in_use(device_, found);
    if (leaves) block_.owner = 0;
    block_.beat += 1;
    TRY(write_block());
    confirmed_at_ = began;
    answered_at_ = loop_.now();
    return {};
  }();
  TRY(health_);
  return block_.beat.get();
}

Result<uint64_t> Heartbeat::beat() { return write_next(/*leaves=*/false); }

Result<uint64_t> Heartbeat::stop() {
  pulse_.stop();
  const uint64_t count = TRY(write_next(/*leaves=*/true));
  TRY(device_.flush());
  return count;
}

}  // namespace sanfs
