#pragma once

#include "common/io/loop.h"
#include "common/net/link.h"
#include "common/net/stream.h"

namespace sanfs {

// A link over a stream, where a fiber at each end plays the part of the RDMA adapter.
std::unique_ptr<Link> link_over(Loop& loop, std::unique_ptr<Stream> stream);

}  // namespace sanfs
