// Keeps a second server, or a tool, off a device that is in use.
//
// The owner rewrites the device's owner block twice a second. A newcomer on the same host sees the
// owner's claim and knows at once. Any other watches the block, and takes over only if it stays
// still for three seconds. An owner that finds another's name in the block stops.
//
// This guards against mistakes. It does not fence: an owner that was frozen for longer than that
// may write between waking and its next beat.
#pragma once

#include "common/format/superblocks.h"
#include "common/io/sync.h"
#include "common/io/world.h"

namespace sanfs::mds {

// The device's owner, if it has one that is alive. May watch for a few seconds.
Result<std::optional<OwnerBlock>> find_live_owner(Loop& loop, BlockDevice& device,
                                                  const Label& label);

// EBUSY, naming the owner, if there is one.
Status require_no_owner(Loop& loop, BlockDevice& device, const Label& label);

class Heartbeat {
 public:
  // `address` is where this program serves, or empty.
  static Result<std::unique_ptr<Heartbeat>> start(World& world, BlockDevice& device,
                                                  const Label& label, const std::string& address);

  // Told the outcome of each beat. The last is an error if the device fails or changes owner, and
  // a handler that comes later is told of that too.
  void on_beat(absl::AnyInvocable<void(const Status&)> handler);

  // Beats now, and returns the count.
  Result<uint64_t> beat();

  // Leaves the device free for the next owner, durably, and returns the last count.
  Result<uint64_t> stop();

 private:
  Heartbeat(Loop& loop, BlockDevice& device, const Label& label, const OwnerBlock& block);

  Result<uint64_t> write_next(uint64_t owner);
  Status write_block();

  BlockDevice& device_;
  Label label_;
  OwnerBlock block_;
  Mutex writing_;
  Status health_;
  absl::AnyInvocable<void(const Status&)> on_beat_;
  Chore pulse_;
};

}  // namespace sanfs::mds
