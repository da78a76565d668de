#pragma once

#include "common/base/result.h"
#include "common/io/loop.h"

namespace sanfs::test {

// Time moves only when every fiber waits, so a run is a function of its seed.
class SimulatedLoop final : public Loop {
 public:
  [[nodiscard]] Instant now() const override { return now_; }

  [[nodiscard]] Timestamp wall_time() const override {
    const Duration time = now_.time_since_epoch();
    return {time / 1s, static_cast<uint32_t>((time % 1s).count())};
  }

 private:
  // Heartbeats go on through a deadlock, so it shows as a run that never ends.
  static constexpr Instant kEndOfTime{1h};

  void gather(std::optional<Duration> patience) override {
    const bool deadlocked = !patience || now_ > kEndOfTime;
    INVARIANT(!deadlocked);
    now_ += patience.value_or(0ns);
  }

  Instant now_{1s};
};

}  // namespace sanfs::test
