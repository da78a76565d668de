#pragma once

#include "common/base/host.h"
#include "common/base/random.h"
#include "common/io/block_device.h"
#include "common/io/loop.h"

namespace sanfs {

// What a program takes from outside, the network apart. A test passes in a simulated one.
struct World {
  Loop& loop;
  DeviceSource& devices;
  Random& random;
  Host host;
};

}  // namespace sanfs
