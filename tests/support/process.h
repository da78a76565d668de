#pragma once

#include "common/base/descriptor.h"
#include "common/io/world.h"
#include "common/srp/target_devices.h"
#include "tests/support/simulated_disks.h"
#include "tests/support/simulated_network.h"

namespace sanfs::test {

// The world that simulated programs share.
struct Site {
  Site(Loop& simulated, uint64_t seed) : loop(simulated), random(seed) {}

  Loop& loop;
  SeededRandom random;
  Disks disks;
  Network network{loop, random};
  std::map<uint64_t, Descriptor> key_files;  // By host. They hold only claims.
  size_t last_pool_address = 1000;
};

// Runs `test` in a fiber, in simulated time.
void simulate(absl::FunctionRef<void(Loop&)> test);

// A program's share of it.
struct Process {
  explicit Process(Site& site, uint64_t host = 0);
  [[nodiscard]] srp::Portal portal_to(Site& site, const Address& target) const;

  Network::FatePointer fate;
  Network::FatePointer rdma_fate;
  DiskPort port;
  srp::TargetDevices devices;
  World world;
};

}  // namespace sanfs::test
