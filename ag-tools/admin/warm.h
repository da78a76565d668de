#pragma once

#include "ag-tools/admin/commands.h"
#include "common/io/host_loop.h"

namespace sanfs::tools {

// Reads every file at or below `path` through its mount, which leaves them in the pool.
Result<Report> warm_pool(HostLoop& loop, Caller& server, const std::string& path);

}  // namespace sanfs::tools
