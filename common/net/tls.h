// TLS 1.3 with the cluster key as its pre-shared key. Neither side has or accepts a certificate, so
// a handshake ends well only if both know the key. Both read its file again for each connection, so
// that it can be rotated while they run.
#pragma once

#include "common/io/host_loop.h"
#include "common/net/address.h"
#include "common/net/cluster_key.h"
#include "common/net/stream.h"

namespace sanfs {

enum class Role : uint8_t { kHost, kAdmin };

// One for each address. It connects with the first secret of `keys` that is accepted there. An
// admin tries those of their admin keys first.
std::vector<Dialer> secure_dialers(HostLoop& loop, const std::vector<Address>& addresses,
                                   const std::vector<ClusterKey>& keys, Role role = Role::kHost);

// The first read of each stream that this accepts checks the peer's key.
std::unique_ptr<Listener> require_key(Loop& loop, std::unique_ptr<Listener> listener,
                                      const ClusterKey& key);

}  // namespace sanfs
