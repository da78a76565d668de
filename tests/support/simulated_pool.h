#pragma once

#include "client/pool/pool.h"
#include "tests/support/process.h"

namespace sanfs::test {

// A program's part in the memory pool. It dials "RDMA" by its `rdma_fate`.
class PoolMember {
 public:
  PoolMember(Site& site, Process& process, client::Pool::Options options);

  client::Pool& operator*() { return pool_; }
  client::Pool* operator->() { return &pool_; }
  [[nodiscard]] MutableBytes region() { return region_; }
  // Of its listener for streams. That for links is the next.
  [[nodiscard]] size_t address() const { return address_; }

 private:
  size_t address_;
  ByteVector region_;
  client::Pool pool_;
};

}  // namespace sanfs::test
