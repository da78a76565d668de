#include "common/ag/pulses.h"

#include <algorithm>

namespace sanfs {
namespace {

constexpr Duration kLookInterval = 1s;
constexpr size_t kMostSilentLooks = 10;

}  // namespace

Pulses::Pulses(World& world, const Label& label, size_t count, FailureHandler on_failure,
               std::function<bool(size_t member)> can_lose)
    : world_(world),
      label_(label),
      on_failure_(std::move(on_failure)),
      can_lose_(std::move(can_lose)),
      pulses_(count),
      errands_(world.loop),
      watch_(world.loop, [this] { look(); }) {}

void Pulses::end() {
  watch_.stop();
  for (size_t member = 0; member < pulses_.size(); ++member) stop(member);
  errands_.join();
}

Status Pulses::start(size_t member, std::shared_ptr<BlockDevice> device, const Owner& owner) {
  auto heartbeat = TRY(Heartbeat::start(world_, *device, label_, owner));
  // In a fiber of its own, since the handler may stop this very heartbeat.
  heartbeat->on_beat([this, member, own = heartbeat.get()](const Status& beat) {
    if (beat) return;
    errands_.spawn([this, member, own, why = beat.error()] {
      if (pulses_[member] && pulses_[member]->heartbeat.get() == own) on_failure_(member, why);
    });
  });
  stop(member);
  pulses_[member] = std::make_shared<Pulse>(std::move(device), std::move(heartbeat));
  if (pulses_.size() > 1) watch_.schedule(kLookInterval);
  return {};
}

Status Pulses::start_alone(size_t member, const std::shared_ptr<BlockDevice>& device,
                           const Owner& owner) {
  TRY(start(member, device, owner));
  if (!pulses_.at(member) || !pulses_.at(member)->heartbeat->has_reserved()) return {};
  Status cleared = device->reservations()->preempt(Reservations::kAllOthers);
  if (!cleared) stop(member);
  return cleared;
}

void Pulses::stop(size_t member) {
  if (!pulses_[member]) return;
  pulses_[member]->heartbeat->on_beat(nullptr);
  errands_.spawn([last = std::move(pulses_[member])] {});
}

Instant Pulses::latest(Instant (Heartbeat::*time)() const) const {
  Instant found;
  for (const auto& pulse : pulses_) {
    if (pulse) found = std::max(found, (*pulse->heartbeat.*time)());
  }
  return found;
}

Instant Pulses::confirmed_at() const { return latest(&Heartbeat::confirmed_at); }
Instant Pulses::answered_at() const { return latest(&Heartbeat::answered_at); }

Status Pulses::for_each(absl::FunctionRef<Status(size_t member, Pulse&)> step) {
  const auto held = pulses_;
  return for_each_at_once(world_.loop, held, [&](const std::shared_ptr<Pulse>& pulse) {
    return pulse ? step(&pulse - held.data(), *pulse) : Status();
  });
}

void Pulses::look() {
  const Instant since = std::exchange(looked_at_, world_.loop.now());
  for (size_t member = 0; member < pulses_.size() && answered_at() >= since; ++member) {
    const std::shared_ptr<Pulse> pulse = pulses_[member];
    if (!pulse) continue;
    if (pulse->heartbeat->answered_at() >= since) pulse->silent_looks = 0;
    if (++pulse->silent_looks <= kMostSilentLooks || !can_lose_(member)) continue;
    on_failure_(member, {EIO, fmt::format("{} does not answer", pulse->device->name())});
  }
  watch_.schedule(kLookInterval);
}

}  // namespace sanfs
