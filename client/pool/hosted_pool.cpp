#include "client/pool/hosted_pool.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"

namespace sanfs::client {

Result<std::unique_ptr<HostedPool>> HostedPool::start(HostLoop& loop, Random& random,
                                                      Address address, const ClusterKey& key,
                                                      Pool::Options options) {
  std::unique_ptr<HostedPool> self(new HostedPool(loop));
  Fabric& fabric = self->fabric_;
  TRY(self->pin(options.lent_bytes));
  auto socket = TRY(listen_tcp(loop, address));
  PoolNetwork network{
      .address = address.text(),
      .streams = require_key(loop, std::move(socket), key),
      .rdma_links = fabric.listen(address, Fabric::Keys::kShared),
      .dial = [&loop, key](const std::string& peer) -> Result<std::unique_ptr<Stream>> {
        return secure_dialers(loop, {TRY(Address::parse(peer))}, {key}).front()();
      },
      .dial_rdma = [&fabric](const std::string& peer) -> Result<std::unique_ptr<Link>> {
        return fabric.connect(TRY(Address::parse(peer)));
      }};
  self->pool_ =
      std::make_unique<Pool>(loop, random, std::move(network), self->region_, std::move(options));
  return self;
}

HostedPool::~HostedPool() {
  pool_.reset();
  if (!region_.empty()) ::munmap(region_.data(), region_.size());
}

Status HostedPool::pin(uint64_t lent_bytes) {
  const uint64_t host_bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  if (lent_bytes > host_bytes - (host_bytes / 8))
    return fail(ENOMEM, "cannot lend {} to the pool, as this host has only {}",
                format_size(lent_bytes), format_size(host_bytes));
  const size_t bytes = Shelf::region_bytes(lent_bytes);
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return fail_system(errno, "cannot find memory for the pool");
  region_ = {static_cast<std::byte*>(start), bytes};
  ::madvise(start, bytes, MADV_HUGEPAGE);
  ::madvise(start, bytes, MADV_DONTFORK);
  if (::mlock(start, bytes) == 0) return {};

  const int error = errno;
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur >= bytes) return fail_system(error, "cannot pin the pool's memory");
  return fail(ENOMEM,
              "cannot pin {} for the pool, as the locked-memory limit is {}; raise it with `ulimit "
              "-l`, or lend less",
              format_size(lent_bytes), format_size(limit.rlim_cur));
}

}  // namespace sanfs::client
