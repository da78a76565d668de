#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/ag/heartbeat.h"

namespace sanfs {

// The heartbeats of the members of one set. A member has failed when its beat does, or when it
// stays silent while another beats. If all are silent they are waited for.
class Pulses {
 public:
  // A heartbeat, which keeps its device open.
  struct Pulse {
    std::shared_ptr<BlockDevice> device;
    std::unique_ptr<Heartbeat> heartbeat;
    size_t silent_looks = 0;
  };
  using FailureHandler = std::function<void(size_t member, const Error&)>;

  // `can_lose` says whether the set could go on without a silent member.
  Pulses(World& world, const Label& label, size_t count, FailureHandler on_failure,
         std::function<bool(size_t member)> can_lose);
  Pulses(const Pulses&) = delete;
  Pulses& operator=(const Pulses&) = delete;
  ~Pulses() { end(); }

  // Takes the device from its last owner. `stop` leaves it as a crash would, and does not wait.
  Status start(size_t member, std::shared_ptr<BlockDevice> device, const Owner& owner);
  // For one that has been away, where programs that were fenced meanwhile may still be registered.
  Status start_alone(size_t member, const std::shared_ptr<BlockDevice>& device, const Owner& owner);
  void stop(size_t member);
  // Stops all, and returns when the handler is called no more.
  void end();

  // Null where none beats.
  [[nodiscard]] const std::vector<std::shared_ptr<Pulse>>& all() const { return pulses_; }
  // When a member last showed that no other program had taken it.
  [[nodiscard]] Instant confirmed_at() const;
  [[nodiscard]] Instant answered_at() const;
  // Calls `step` for each that beats, all at once.
  Status for_each(absl::FunctionRef<Status(size_t member, Pulse&)> step);

 private:
  [[nodiscard]] Instant latest(Instant (Heartbeat::*time)() const) const;
  void look();

  World& world_;
  Label label_;
  FailureHandler on_failure_;
  std::function<bool(size_t member)> can_lose_;
  std::vector<std::shared_ptr<Pulse>> pulses_;
  Instant looked_at_;
  TaskGroup errands_;
  Chore watch_;
};

}  // namespace sanfs
