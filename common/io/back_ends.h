// What a real program's loop can run on.
#pragma once

#include "common/io/uring_loop.h"

namespace sanfs {

Result<std::unique_ptr<UringLoop>> open_ring_back_end();
Result<std::unique_ptr<UringLoop>> open_epoll_back_end();

}  // namespace sanfs
