#pragma once

#include "common/io/host_loop.h"
#include "common/net/address.h"
#include "common/net/stream.h"

namespace sanfs {

Result<std::unique_ptr<Stream>> connect_tcp(HostLoop& loop, const Address& address);

// A port of 0 in `address` is replaced with the one that the kernel chose.
Result<std::unique_ptr<Listener>> listen_tcp(HostLoop& loop, Address& address);

}  // namespace sanfs
