#include "tests/support/process.h"

#include <sys/mman.h>

#include <csignal>

#include "common/base/log.h"
#include "common/net/stream_link.h"
#include "tests/support/simulated_loop.h"
#include "tests/support/simulated_target.h"

namespace sanfs::test {
namespace {

// The name ends with the seed. Only `abort` raises this signal, so printing is safe.
void name_the_test(int /*signal*/) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::fflush(stdout);
  fmt::print(stderr, "aborted in {}.{}\n", test.test_suite_name(), test.name());
}

}  // namespace

void simulate(absl::FunctionRef<void(Loop&)> test) {
  if (std::getenv("SANFS_LOG") == nullptr) log::silence();
  if (testing::UnitTest::GetInstance()->current_test_info() != nullptr)
    std::signal(SIGABRT, name_the_test);
  SimulatedLoop loop;
  loop.run([&] { test(loop); });
}

srp::Portal Process::portal_to(Site& site, const Address& target) const {
  Descriptor& key_file = site.key_files[world.host.boot];
  if (!key_file) key_file = Descriptor(::memfd_create("key", MFD_CLOEXEC));
  const size_t offset = Target::offset_of(target);
  const auto dial = [this, &site, offset]() -> Result<std::unique_ptr<Stream>> {
    if (fate->is_dead()) return fail(ENODEV);  // So that it waits no longer.
    return site.network.dial(Target::kTcpAddress + offset, fate);
  };
  const auto dial_rdma = [this, &site,
                          offset](const Address& /*address*/) -> Result<std::unique_ptr<Link>> {
    return link_over(site.loop, TRY(site.network.dial(Target::kRdmaAddress + offset, rdma_fate)));
  };
  return {dial, dial_rdma, fmt::format("/proc/self/fd/{}", key_file.get())};
}

Process::Process(Site& site, uint64_t host)
    : fate(site.network.new_fate()),
      rdma_fate(site.network.new_fate()),
      port(site.loop, site.random, site.disks, *fate, host),
      devices(site.loop, site.random, port, {},
              [this, &site](const Address& target) { return portal_to(site, target); }),
      world{site.loop, devices, site.random, {fmt::format("host{}", host), host + 1, host + 1}} {}

}  // namespace sanfs::test
