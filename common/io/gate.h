#pragma once

#include <absl/cleanup/cleanup.h>

#include "common/io/sync.h"

namespace sanfs {

// Lets many pass at once, and one shut them all out for a while.
class Gate {
 public:
  template <class Work>
  auto pass(Work work) {
    changed_.wait([&] { return !is_shut_; });
    ++inside_;
    const absl::Cleanup left = [&] {
      if (--inside_ == 0 && is_shut_) changed_.notify_all();
    };
    return work();
  }

  // Runs `work` once those inside have left.
  template <class Work>
  auto shut(Work work) {
    changed_.wait([&] { return !is_shut_; });
    is_shut_ = true;
    const absl::Cleanup open = [&] {
      is_shut_ = false;
      changed_.notify_all();
    };
    changed_.wait([&] { return inside_ == 0; });
    return work();
  }

 private:
  size_t inside_ = 0;
  bool is_shut_ = false;
  Condition changed_;
};

}  // namespace sanfs
