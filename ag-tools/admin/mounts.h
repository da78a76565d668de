// Finds a server through this host's mounts.
#pragma once

#include "common/base/result.h"

namespace sanfs::tools {

// The server of the mount that holds `path`.
Result<std::string> server_of(const std::string& path);

// The server of the one filesystem that is mounted, or this host if none is.
Result<std::string> default_server();

}  // namespace sanfs::tools
