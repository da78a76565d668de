// Finds a server through this host's mounts.
#pragma once

#include "common/base/result.h"
#include "common/base/units.h"

namespace sanfs::tools {

struct Mount {
  std::string mountpoint;
  std::string server;
};
// The one that holds `path`.
Result<Mount> mount_of(const std::string& path);

// The number of a file or a directory, once its mount has told the server of it.
Result<InodeNumber> inode_at(const std::string& path);

// The server of the one filesystem that is mounted, or this host if none is.
Result<std::string> default_server();

}  // namespace sanfs::tools
