// TLS 1.3 with the cluster key as its pre-shared key. Neither side has or accepts a certificate, so
// a handshake ends well only if both know the key.
#pragma once

#include "common/io/uring_loop.h"
#include "common/net/address.h"
#include "common/net/cluster_key.h"
#include "common/net/stream.h"

namespace sanfs {

// One for each address. It connects with the first of `keys` that is accepted there.
std::vector<Dialer> secure_dialers(UringLoop& loop, const std::vector<Address>& addresses,
                                   const std::vector<ClusterKey>& keys);

// The first read of each stream that this accepts checks the peer's key.
std::unique_ptr<Listener> require_key(Loop& loop, std::unique_ptr<Listener> listener,
                                      const ClusterKey& key);

}  // namespace sanfs
