#pragma once

#include "client/pool/pool.h"
#include "common/net/cluster_key.h"
#include "common/net/rdma/fabric.h"

namespace sanfs::client {

// A member of the pool in the real world: with pinned memory, TLS, and RDMA where there is any.
class HostedPool {
 public:
  static Result<std::unique_ptr<HostedPool>> start(HostLoop& loop, Random& random, Address address,
                                                   const ClusterKey& key, Pool::Options options);
  HostedPool(const HostedPool&) = delete;
  HostedPool& operator=(const HostedPool&) = delete;
  ~HostedPool();

  Pool& operator*() { return *pool_; }

 private:
  explicit HostedPool(HostLoop& loop) : fabric_(loop) {}
  Status pin(uint64_t lent_bytes);

  Fabric fabric_;
  MutableBytes region_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace sanfs::client
