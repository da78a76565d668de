#pragma once

#include <cstdint>
#include <string>

namespace sanfs {

// Where a program runs.
struct Host {
  std::string name;
  uint64_t machine = 0;  // The same after a reboot. Zero if the host has no machine id.
  uint64_t boot = 0;     // New after a reboot.
  uint32_t process = 0;

  static Host current();
};

}  // namespace sanfs
