#include "mds/store/heartbeat.h"

namespace sanfs::mds {
namespace {

constexpr Duration kBeatInterval = 500ms;
constexpr Duration kSilenceOfTheDead = 3s;
constexpr Duration kWatchInterval = 100ms;

// Two that start together both write, and then wait this long to see whose name stayed.
constexpr Duration kSettleTime = 100ms;

Failure in_use(const BlockDevice& device, const OwnerBlock& owner) {
  const std::string_view address = owner.address.get();
  return fail(EBUSY, "{} is in use by {} (process {} on {})", device.name(),
              address.empty() ? "a sanfs tool" : fmt::format("the sanfs-mds at {}", address),
              owner.process.get(), owner.host.get());
}

}  // namespace

Result<std::optional<OwnerBlock>> find_live_owner(Loop& loop, BlockDevice& device,
                                                  const Label& label) {
  const OwnerBlock first = TRY(read_owner(device, label));
  if (first.owner == 0) return std::nullopt;
  if (first.claim_scope == device.claim_scope()) {
    return device.claimed_by(kOwnerClaim) ? std::optional(first) : std::nullopt;
  }
  for (const Instant deadline = loop.now() + kSilenceOfTheDead; loop.now() < deadline;) {
    loop.sleep(kWatchInterval);
    const OwnerBlock latest = TRY(read_owner(device, label));
    if (latest.owner == 0) break;
    if (latest.beat != first.beat) return latest;
  }
  return std::nullopt;
}

Status require_no_owner(Loop& loop, BlockDevice& device, const Label& label) {
  const auto owner = TRY(find_live_owner(loop, device, label));
  if (owner) return in_use(device, *owner);
  return {};
}

Heartbeat::Heartbeat(Loop& loop, BlockDevice& device, const Label& label, const OwnerBlock& block)
    : device_(device), label_(label), block_(block), pulse_(loop, [this] {
        if (beat()) pulse_.schedule(kBeatInterval);
        if (on_beat_) on_beat_(health_);
      }) {}

Result<std::unique_ptr<Heartbeat>> Heartbeat::start(World& world, BlockDevice& device,
                                                    const Label& label,
                                                    const std::string& address) {
  TRY(require_no_owner(world.loop, device, label));
  TRY(device.claim(kOwnerClaim));
  const uint64_t last_beat = TRY(read_owner(device, label)).beat;
  const OwnerBlock block{.owner = world.random.next<uint64_t>() | 1,
                         .beat = last_beat + 1,
                         .claim_scope = device.claim_scope(),
                         .process = world.host.process,
                         .host = decltype(block.host)(world.host.name),
                         .address = decltype(block.address)(address)};
  std::unique_ptr<Heartbeat> heartbeat(new Heartbeat(world.loop, device, label, block));
  TRY(heartbeat->write_block());
  // Members are taken only by the one that has won the metadata device.
  if (label.ag == kMetadataDevice) {
    world.loop.sleep(kSettleTime);
    TRY(heartbeat->beat());
  }
  heartbeat->pulse_.schedule(kBeatInterval);
  return heartbeat;
}

void Heartbeat::on_beat(absl::AnyInvocable<void(const Status&)> handler) {
  on_beat_ = std::move(handler);
  if (on_beat_ && !health_) pulse_.schedule();
}

Status Heartbeat::write_block() {
  return write_body(device_, label_.filesystem, label_.at(kOwnerAddress), block_);
}

Result<uint64_t> Heartbeat::write_next(uint64_t owner) {
  const std::scoped_lock lock(writing_);
  TRY(health_);
  health_ = [&]() -> Status {
    const OwnerBlock found = TRY(read_owner(device_, label_));
    if (found.owner != block_.owner) return in_use(device_, found);
    block_.owner = owner;
    block_.beat += 1;
    return write_block();
  }();
  TRY(health_);
  return block_.beat.get();
}

Result<uint64_t> Heartbeat::beat() { return write_next(block_.owner); }

Result<uint64_t> Heartbeat::stop() {
  pulse_.stop();
  const uint64_t count = TRY(write_next(0));
  TRY(device_.flush());
  return count;
}

}  // namespace sanfs::mds
