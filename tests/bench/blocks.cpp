// Reads random blocks of a device, many at once, and prints how many it read in a second.

#include <gflags/gflags.h>

#include <random>

#include "common/base/command_line.h"
#include "common/real_world.h"

DEFINE_string(key, "", "FILE with the cluster key");
DEFINE_uint32(depth, 32, "COUNT of reads at once");
DEFINE_uint32(seconds, 3, "SECONDS to go on for");

namespace sanfs::bench {
namespace {

Result<int> read_at_random(const std::string& path, Loop& loop, World& world) {
  const auto device = TRY(world.devices.open(path, Access::kRead));
  std::mt19937_64 random(world.random.next<uint64_t>());
  const Instant end = loop.now() + (1s * FLAGS_seconds);
  uint64_t reads = 0;
  TRY(for_each_at_once(loop, std::vector<Block>(FLAGS_depth), [&](Block& block) -> Status {
    for (; loop.now() < end; ++reads)
      TRY(device->read(BlockAddress(random() % device->block_count()), block));
    return {};
  }));
  fmt::print("{}\n", reads / std::max(FLAGS_seconds, 1U));
  return 0;
}

}  // namespace
}  // namespace sanfs::bench

int main(int argc, char** argv) {
  const sanfs::Command command{.name = "sanfs_blocks",
                               .synopsis = "DEVICE [OPTIONS]",
                               .description = "example: sanfs_blocks srp://store1/one",
                               .flags_file = __FILE__};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world({.key_file = FLAGS_key}, [&](auto& loop, auto& world) {
      return sanfs::bench::read_at_random(arguments[0], loop, world);
    });
  });
}
