#pragma once

// Repairs a stopped filesystem in place, from the outside in: the devices' headers, the shape of
// the trees, the names, what the inodes own, and at last the free space, which follows from the
// rest.
//
// It works through the journal, and no server starts until it has ended. So if it is interrupted it
// can be run again, and nothing more is lost.

#include <functional>

#include "common/ag/takeover.h"

namespace sanfs::tools {

struct RepairOptions {
  Owner owner;
  std::vector<std::string> nearby;  // More paths at which an AG's devices may lie.
  // Told each pass as it begins, each thing that is mended, and each that is lost.
  std::function<void(const std::string&)> say;
};

// Returns how many things were lost. Check the filesystem afterwards.
Result<uint64_t> repair_filesystem(World& world, const std::string& path,
                                   const RepairOptions& options);

}  // namespace sanfs::tools
