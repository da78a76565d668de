#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "common/base/units.h"

namespace sanfs {

// A histogram of how long something took. Each bucket ends at four times the last.
struct Latencies {
  static constexpr size_t kBuckets = 12;
  static constexpr Duration kFirstBound = 16us;

  // The last bucket has none.
  static constexpr Duration bound_of(size_t bucket) {
    return kFirstBound * (int64_t{1} << (2 * bucket));
  }

  void note(Duration taken) {
    const auto bits =
        static_cast<size_t>(std::bit_width(static_cast<uint64_t>(taken / kFirstBound)));
    ++counts.at(std::min((bits + 1) / 2, kBuckets - 1));
    sum += taken;
  }

  void add(const Latencies& other) {
    std::ranges::transform(counts, other.counts, counts.begin(), std::plus());
    sum += other.sum;
  }

  std::array<uint64_t, kBuckets> counts{};
  Duration sum{};
};

}  // namespace sanfs
