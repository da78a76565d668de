#include "tests/support/simulated_pool.h"

#include "common/net/stream_link.h"
#include "tests/support/simulated_target.h"

namespace sanfs::test {
namespace {

client::PoolNetwork pool_network(Site& site, Process& process, size_t address) {
  return {.address = std::to_string(address),
          .streams = site.network.listen(address, process.fate),
          .rdma_links = listen_for_links(site.loop, site.network.listen(address + 1, process.fate)),
          .dial =
              [&](const std::string& peer) {
                return site.network.dial(std::stoul(peer), process.fate);
              },
          .dial_rdma = [&](const std::string& peer) -> Result<std::unique_ptr<Link>> {
            return link_over(site.loop,
                             TRY(site.network.dial(std::stoul(peer) + 1, process.rdma_fate)));
          }};
}

}  // namespace

PoolMember::PoolMember(Site& site, Process& process, client::Pool::Options options)
    : address_(site.last_pool_address += 2),
      region_(client::Shelf::region_bytes(options.lent_bytes)),
      pool_(site.loop, site.random, pool_network(site, process, address_), region_,
            std::move(options)) {}

}  // namespace sanfs::test
