#pragma once

#include "client/data/activity.h"
#include "client/data/ag_set.h"
#include "client/data/quotas.h"
#include "client/data/space_pool.h"
#include "common/io/buffer.h"

namespace sanfs::client {

class Pool;

// What the files of one client share.
struct DataPath {
  static constexpr uint64_t kWriteBehindBytes = 64 * kMiB;
  static constexpr uint64_t kReadAheadBytes = 64 * kMiB;
  static constexpr uint64_t kPoolChangesBytes = 8 * kMiB;

  DataPath(World& world, Uplink& uplink)
      : loop(world.loop),
        server(uplink),
        ags(world, uplink, buffers),
        space(world.loop, uplink, ags),
        quotas(uplink),
        activity(world.loop) {}

  Loop& loop;
  Uplink& server;
  BufferPool buffers;
  AgSet ags;
  SpacePool space;
  Quotas quotas;
  Activity activity;
  MemoryBudget write_behind{kWriteBehindBytes};
  MemoryBudget read_ahead{kReadAheadBytes};
  Pool* pool = nullptr;  // If this client is a member.
  MemoryBudget pool_changes{kPoolChangesBytes};
  uint64_t durable_step = 0;
  uint64_t losses = 0;  // Of written data, in any file.
};

}  // namespace sanfs::client
