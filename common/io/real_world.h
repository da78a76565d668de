#pragma once

#include "common/io/host_devices.h"
#include "common/io/world.h"

namespace sanfs {

// Runs `body(loop, world)`, which returns an exit status, as the first fiber of a real program.
template <class Body>
Result<int> run_in_real_world(std::vector<std::string> device_patterns, Body body) {
  const auto loop = TRY(UringLoop::create());
  HostDevices devices(*loop, std::move(device_patterns));
  SystemRandom random;
  World world{*loop, devices, random, Host::current()};
  return loop->run_for_result([&]() -> Result<int> { return body(*loop, world); });
}

}  // namespace sanfs
