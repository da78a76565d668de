#pragma once

#include "common/ag/heartbeat.h"
#include "common/base/range_map.h"
#include "common/io/flusher.h"
#include "common/io/world.h"
#include "state.pb.h"

namespace sanfs::target {

// One of the devices that volumes are carved from.
class Disk {
 public:
  explicit Disk(stored::Pool::Disk record);

  // Finds it by its label, and shows other hosts that it is in use. A disk that is not found fails
  // all I/O.
  Status open(World& world, const UniqueId& pool);
  // Flushes it.
  Status close();
  // Closes it, and makes it none of ours.
  Status erase();
  [[nodiscard]] const stored::Pool::Disk& record() const { return record_; }
  [[nodiscard]] const Status& health() const { return health_; }

  Status read(BlockAddress first, MutableBytes into);
  Status write(BlockAddress first, Bytes from);
  Status zero(BlockAddress first, uint64_t count);
  Status flush();

  RangeMap<BlockAddress> free;

 private:
  stored::Pool::Disk record_;
  Status health_;
  std::unique_ptr<BlockDevice> device_;
  std::unique_ptr<Heartbeat> heartbeat_;
  Flusher flusher_;
};

}  // namespace sanfs::target
