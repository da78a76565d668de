#pragma once

#include "ag-tools/admin/commands.h"
#include "common/io/world.h"

namespace sanfs::tools {

// These change the key files of this host: that in `key_file`, or the only one in the usual folder,
// and its admin key.
Result<Report> rotate_keys(Random& random, const std::string& key_file);
Result<Report> retire_keys(const std::string& key_file);
// Makes those that are missing. A cluster key is for the filesystem on `device`, or for a target.
Result<Report> replace_keys(World& world, const std::string& key_file,
                            std::optional<std::string> device);

}  // namespace sanfs::tools
