// Metadata blocks with wrong contents and right checksums, for fsck and for the server.

#include "ag-tools/repair/repair.h"
#include "tests/fuzz/fuzz.h"

namespace sanfs::test {
namespace {

struct Edit {
  uint8_t block = 0;
  Big<uint16_t> offset;
  std::byte value{};
};

const std::vector<std::pair<std::string, uint64_t>>& metadata_blocks() {
  static const auto found = [] {
    std::vector<std::pair<std::string, uint64_t>> blocks;
    for (const auto& [name, disk] : sample_disks()) {
      for (const uint64_t address : disk.written_blocks()) {
        Block block;
        disk.read(address, block);
        const BlockHeader& header = header_of(block);
        if (verify_block(block, header.magic, header.filesystem, header.location.get()))
          blocks.emplace_back(name, address);
      }
    }
    return blocks;
  }();
  return found;
}

void harm(Cluster& cluster, const Edit& edit) {
  const auto& [name, address] = metadata_blocks()[edit.block % metadata_blocks().size()];
  Block block;
  cluster.disks.at(name).read(address, block);
  // Most of a block is unused, so only the bytes at and just before those that are set count.
  std::vector<size_t> used{sizeof(BlockHeader)};
  for (size_t at = sizeof(BlockHeader) + 1; at < kBlockBytes; ++at) {
    if (block[at] != std::byte{}) used.insert(used.end(), {at - 1, at});
  }
  block[used[edit.offset % used.size()]] = edit.value;
  seal_block(block, header_of(block).sequence);
  cluster.disks.at(name).write(address, block);
}

// In a copy, since a server may make the damage worse.
void serve(const Disks& disks) {
  Cluster::run({.disks = &disks}, [](Cluster& cluster) {
    cluster.damaged_on_purpose = true;
    cluster.start_standby(0, 0);
    cluster.loop.sleep(5s);
    Client client(cluster, 0);
    if (cluster.is_serving(0) && client.connect(cluster)) use_sample(cluster, client);
    client.crash();
    cluster.bury();
  });
}

}  // namespace

void fuzz(Bytes input) {
  Disks harmed;
  run_on_sample([&](Cluster& cluster) {
    while (const auto* edit = consume<Edit>(input)) harm(cluster, *edit);
    harmed = cluster.disks;
    Process fsck(cluster);
    const auto check = [&] { return tools::check_filesystem(fsck.world, "meta"); };
    const auto before = check();
    if (!before || before->problems.empty()) return;
    if (!tools::repair_filesystem(fsck.world, "meta", {.say = [](const std::string&) {}})) return;
    // Only a device that is not what its entry says is beyond repair.
    for (const std::string& problem : must(check()).problems) {
      if (!problem.contains("ag0-0") && !problem.contains("cannot find device"))
        must(Status(fail(EIO, "{}", problem)));
    }
  });
  serve(harmed);
}

}  // namespace sanfs::test
