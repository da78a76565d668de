// Finds a server through this host's mounts.
#pragma once

#include "common/base/result.h"
#include "common/base/units.h"

namespace sanfs::tools {

// The server of the mount that holds `path`.
Result<std::string> server_of(const std::string& path);

// The number of a file or a directory, once its mount has told the server of it.
Result<InodeNumber> inode_at(const std::string& path);

// The server of the one filesystem that is mounted, or this host if none is.
Result<std::string> default_server();

}  // namespace sanfs::tools
