#pragma once

#include "tests/support/cluster.h"

namespace sanfs::test {

// Fills every tree of a cluster's metadata device, and stops it. Returns each file's contents.
using Contents = std::map<std::string, std::string>;
Contents store_sample_tree(Cluster& cluster, int files_per_directory);

}  // namespace sanfs::test
