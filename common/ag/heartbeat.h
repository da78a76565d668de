// Shows that a device is in use: its owner rewrites the owner block twice a second, and stops if it
// finds another's name there.
#pragma once

#include "common/ag/takeover.h"
#include "common/format/superblocks.h"
#include "common/io/sync.h"
#include "common/io/world.h"

namespace sanfs {

class Heartbeat {
 public:
  static Result<std::unique_ptr<Heartbeat>> start(World& world, BlockDevice& device,
                                                  const Label& label, const Owner& owner);

  // Told the outcome of each beat. The last is an error if the device fails or changes owner, and
  // a handler that comes later is told of that too.
  void on_beat(std::move_only_function<void(const Status&)> handler);

  // No other program had taken the device by then.
  [[nodiscard]] Instant confirmed_at() const { return confirmed_at_; }
  // When that beat ended, which on a busy device is much later.
  [[nodiscard]] Instant answered_at() const { return answered_at_; }
  [[nodiscard]] bool has_reserved() const { return block_.key != 0; }

  // What the next beats say of the metadata mirror. It never falls.
  [[nodiscard]] uint64_t generation() const { return block_.generation; }
  void raise_generation(uint64_t to) { block_.generation = std::max(generation(), to); }

  // Beats now, and returns the count.
  Result<uint64_t> beat();

  // Leaves the device free for the next owner, durably, and returns the last count.
  Result<uint64_t> stop();

 private:
  Heartbeat(Loop& loop, BlockDevice& device, const Label& label, const OwnerBlock& block);

  Result<uint64_t> write_next(bool leaves);
  Status write_block();

  Loop& loop_;
  BlockDevice& device_;
  Label label_;
  OwnerBlock block_;
  Instant confirmed_at_;
  Instant answered_at_;
  Mutex writing_;
  Status health_;
  std::move_only_function<void(const Status&)> on_beat_;
  Chore pulse_;
};

}  // namespace sanfs
