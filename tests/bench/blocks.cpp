// Reads or writes a device, many requests at once, and prints how many it made in a second.

#include <gflags/gflags.h>

#include <random>

#include "common/base/command_line.h"
#include "common/real_world.h"

DEFINE_string(key, "", "FILE with the cluster key");
DEFINE_uint32(depth, 32, "COUNT of requests at once");
DEFINE_uint32(blocks, 1, "COUNT of blocks in each");
DEFINE_uint64(places, 0, "COUNT of places, evenly apart, that are used; by default all");
DEFINE_uint64(requests, UINT64_MAX, "COUNT after which to stop early");
DEFINE_bool(in_order, false, "go through the places in order, and not at random");
DEFINE_bool(write, false, "write, and flush at the end");
DEFINE_uint32(seconds, 3, "SECONDS to go on for");

namespace sanfs::bench {
namespace {

Result<int> exercise(const std::string& path, Loop& loop, World& world) {
  const auto device = TRY(world.devices.open(path, FLAGS_write ? Access::kWrite : Access::kRead));
  const uint64_t all = device->block_count() / FLAGS_blocks;
  const uint64_t places = FLAGS_places > 0 ? std::min(FLAGS_places, all) : all;
  const size_t bytes = FLAGS_blocks * kBlockBytes;
  std::mt19937_64 random(world.random.next<uint64_t>());
  const Instant began = loop.now();
  uint64_t count = 0;
  TRY(for_each_at_once(loop, std::vector<Buffer>(FLAGS_depth), [&](Buffer& buffer) -> Status {
    buffer = Buffer::allocate(bytes);
    world.random.fill(buffer.first(bytes));
    while (loop.now() < began + (1s * FLAGS_seconds) && count < FLAGS_requests) {
      const BlockAddress at((FLAGS_in_order ? count : random()) % places * (all / places) *
                            FLAGS_blocks);
      ++count;
      TRY(FLAGS_write ? device->write(at, buffer.first(bytes))
                      : device->read(at, buffer.first(bytes)));
    }
    return {};
  }));
  if (FLAGS_write) TRY(device->flush());
  fmt::print("{}\n", count * 1s / (loop.now() - began + 1ns));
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
      return sanfs::bench::exercise(arguments[0], loop, world);
    });
  });
}
