#pragma once

#include "common/io/sync.h"

namespace sanfs::test {

// What has befallen one simulated program. Its disks and its streams obey it.
//
// A frozen program's timers go on, but all of its I/O hangs where it is, and goes on at the thaw.
class Fate {
 public:
  explicit Fate(Condition& changed) : changed_(changed) {}

  [[nodiscard]] bool is_dead() const { return dead_; }
  [[nodiscard]] bool is_frozen() const { return frozen_ && !dead_; }
  [[nodiscard]] bool is_silent() const { return is_frozen() || isolated_; }
  void wait_for_disks() const {
    changed_.wait([&] { return dead_ || !(frozen_ || disks_hang_); });
  }

  // From now on nothing reaches a disk or a peer, not even what is in flight.
  void kill() { set(dead_, true); }
  void freeze(bool frozen) { set(frozen_, frozen); }
  void hang_disks() { set(disks_hang_, true); }
  // It still has its disks. Its peers hear nothing, not even that a connection has ended.
  void isolate(bool isolated) { set(isolated_, isolated); }

 private:
  void set(bool& state, bool value) {
    state = value;
    changed_.notify_all();
  }

  Condition& changed_;
  bool dead_ = false;
  bool frozen_ = false;
  bool isolated_ = false;
  bool disks_hang_ = false;
};

}  // namespace sanfs::test
