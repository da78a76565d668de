#pragma once

#include "tests/support/sample_tree.h"

namespace sanfs::test {

// Each target defines this. A finding is a crash, a hang, or a failed `must`.
void fuzz(Bytes input);

// A filesystem with something in every tree and in its journal, and a client that did not leave.
inline const Disks& sample_disks() {
  static const Disks disks = [] {
    Disks made;
    Cluster::run({.ags = 1, .metadata_bytes = 16 * kMiB}, [&](Cluster& cluster) {
      store_sample_tree(cluster, 8);
      must(cluster.add_client().store("last", std::string(kBlockBytes, 'x'), true));
      cluster.crash();
      cluster.bury();
      made = cluster.disks;
    });
    return made;
  }();
  return disks;
}

inline void run_on_sample(absl::FunctionRef<void(Cluster&)> test) {
  Cluster::run({.disks = &sample_disks()}, [&](Cluster& cluster) {
    cluster.damaged_on_purpose = true;
    test(cluster);
    cluster.bury();
  });
}

// Reads and changes a little of everything, and gives up if that takes too long.
inline void use_sample(Cluster& cluster, Client& client) {
  Chore deadline(cluster.loop, [&] { client.crash(); });
  deadline.schedule(30s);
  for (const char* path : {"one/0", "one/two/1", "sparse", "link", "last"}) {
    if (const auto file = client.open(path)) {
      std::ignore = read(**file, 0, kMiB);
      std::ignore = write(**file, 5000, "bytes");
      std::ignore = (*file)->sync();
    }
  }
  std::ignore = client.make("three/new");
  std::ignore = client.rename("one/1", "three/1");
  for (const char* path : {"sparse", "symlink", "link"}) std::ignore = client.remove(path);
  if (const auto three = client.find("three")) {
    std::ignore = client->properties.extended(**three);
    std::ignore = client->names.list(**three, 0, [](const auto& /*entry*/) { return true; });
  }
}

}  // namespace sanfs::test

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sanfs::test::fuzz(std::as_bytes(std::span(data, size)));
  return 0;
}
