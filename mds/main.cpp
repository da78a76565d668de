#include <gflags/gflags.h>

#include "common/base/command_line.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/io/real_world.h"
#include "common/io/signals.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "mds/server.h"

DEFINE_string(listen, "0.0.0.0:7410", "HOST:PORT to serve on; port 0 picks a free one");
DEFINE_string(devices, "", "GLOB,... of the AGs' devices, in place of a scan");
DEFINE_string(cache, "512M", "SIZE of the memory for metadata and for leases, half each");
DEFINE_string(key, "", "FILE with the cluster key, if it is not where mkmds puts it");

namespace sanfs::mds {
namespace {

constexpr uint64_t kSmallestCacheBytes = 16 * kMiB;

// Clients on other hosts cannot use a wildcard, so the owner block names the host instead.
std::string reachable_text(Address address, const Host& host) {
  if (address.host == "0.0.0.0" || address.host == "::") address.host = host.name;
  return address.text();
}

Result<int> run(const std::string& path, UringLoop& loop, World& world) {
  Address address = TRY(Address::parse(FLAGS_listen));
  const uint64_t cache_bytes = TRY(parse_size(FLAGS_cache));
  if (cache_bytes < kSmallestCacheBytes) {
    return fail(EINVAL, "--cache needs at least {}", format_size(kSmallestCacheBytes));
  }
  auto device = TRY(world.devices.open(path, Access::kWrite));
  const Label label = TRY(read_metadata_label(*device, Access::kWrite));
  TRY(require_no_owner(loop, *device, label));
  const MasterSuperblock master = TRY(read_master(*device, label));
  const ClusterKey key = TRY(ClusterKey::load_matching(FLAGS_key, master.key_fingerprint));
  const auto listener = require_key(loop, TRY(listen_tcp(loop, address)), key);
  const StopSignals signals(loop, [&] { listener->close(); });

  log::as_server();
  const auto filesystem = TRY(Filesystem::open(world, std::move(device),
                                               {.address = reachable_text(address, world.host),
                                                .cache_pages = cache_bytes / 2 / sizeof(Page)}));
  log::info("serving '{}' on {}", master.name.get(), address.text());
  TRY(Server(world, *filesystem, *listener, {.lease_bytes = cache_bytes / 2}).run());
  log::info("stopped cleanly");
  return 0;
}

}  // namespace
}  // namespace sanfs::mds

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "sanfs-mds",
      .synopsis = "DEVICE [--listen HOST:PORT] [--devices GLOB,...] [--key FILE] [--cache SIZE]",
      .description =
          "Serves the filesystem whose metadata is on DEVICE, until SIGTERM.\n\n"
          "example: sanfs-mds /dev/sdb --listen 0.0.0.0:7410",
      .flags_file = __FILE__};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world(sanfs::split_list(FLAGS_devices), [&](auto& loop, auto& world) {
      return sanfs::mds::run(arguments[0], loop, world);
    });
  });
}
