// What a real program's loop can run on.
#pragma once

#include "common/io/host_loop.h"

namespace sanfs {

Result<std::unique_ptr<HostLoop>> open_ring_back_end();
Result<std::unique_ptr<HostLoop>> open_epoll_back_end();

}  // namespace sanfs
