#pragma once

#include <vector>

#include "common/io/loop.h"
#include "srp-target/volumes/space.h"

namespace sanfs::target {

// How often each block has been read lately, estimated in a fixed amount of memory. Blocks share
// counters, so an estimate may be too high. All are halved now and then.
class Heat {
 public:
  Heat(Loop& loop, size_t bytes);

  // Returns the new heat.
  uint8_t raise(VolumeBlock block);
  [[nodiscard]] uint8_t of(VolumeBlock block) const;
  // Call it before raising a few.
  void fade_if_due();

 private:
  [[nodiscard]] std::array<size_t, 3> counters_of(VolumeBlock block) const;

  Loop& loop_;
  std::vector<uint8_t> counters_;
  size_t raises_ = 0;
  Instant faded_at_;
};

// Tells how far reads have gone in order, for several readers at once.
class Streaks {
 public:
  // Returns the length of the streak that this read is a part of.
  uint64_t note(VolumeRange range);

 private:
  struct Streak {
    VolumeBlock end;
    uint64_t blocks = 0;
    uint64_t noted_at = 0;
  };

  std::array<Streak, 64> streaks_{};
  uint64_t reads_ = 0;
};

}  // namespace sanfs::target
