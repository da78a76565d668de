#include <gflags/gflags.h>

#include "common/base/command_line.h"
#include "common/base/log.h"
#include "common/base/service.h"
#include "common/base/settings.h"
#include "common/base/text.h"
#include "common/io/shell.h"
#include "common/io/signals.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "common/real_world.h"
#include "mds/server.h"
#include "mds/standby.h"

DEFINE_string(settings, "", "FILE with these flags, one to a line; the command line overrides it");
DEFINE_string(metadata, "", "DEVICE[,MIRROR] to serve, if the command line names none");
DEFINE_string(listen, "0.0.0.0:7410", "HOST:PORT to serve on; port 0 picks a free one");
DEFINE_string(devices, "", "GLOB,... of the AGs' devices, in place of a scan");
DEFINE_string(cache, "512M", "SIZE of the memory for metadata and for leases, half each");
DEFINE_string(key, "", "FILE with the cluster key, if it is not where mkmds puts it");
DEFINE_string(metrics, "", "HOST:PORT to serve Prometheus on");
DEFINE_bool(standby, false, "wait for the running server to fail, and then take over");
DEFINE_uint32(lease, 20, "SECONDS of silence after which a client is evicted");
DEFINE_string(fence, "", "COMMAND that stops process $SANFS_PROCESS on host $SANFS_HOST for good");
DEFINE_bool(force, false, "take the devices from a silent server, on your word that it is dead");

namespace sanfs::mds {
namespace {

constexpr size_t kMostHalves = 2;
constexpr uint64_t kSmallestCacheBytes = 16 * kMiB;
constexpr uint32_t kShortestLeaseSeconds = 4;
constexpr uint32_t kLongestLeaseSeconds = 3600;
constexpr Duration kFencePatience = 60s;
constexpr Duration kUsualTakeOver = 30s;

// Clients on other hosts cannot use a wildcard, so the owner block names the host instead.
std::string reachable_text(Address address, const Host& host) {
  if (address.is_wildcard()) address.host = host.name;
  return address.text();
}

FenceCommand fence_command(HostLoop& loop) {
  if (FLAGS_fence.empty()) return {};
  return [&loop](const Host& host) {
    return run_in_shell(
        loop, FLAGS_fence,
        {{"SANFS_HOST", host.name}, {"SANFS_PROCESS", std::to_string(host.process)}},
        kFencePatience);
  };
}

Result<Server::Options> read_options(HostLoop& loop) {
  const uint64_t cache_bytes = TRY(value_of_flag("cache", parse_size(FLAGS_cache)));
  if (cache_bytes < kSmallestCacheBytes) {
    return fail(EINVAL, "--cache needs at least {}", format_size(kSmallestCacheBytes));
  }
  if (FLAGS_lease < kShortestLeaseSeconds || FLAGS_lease > kLongestLeaseSeconds) {
    return fail(EINVAL, "--lease takes {} to {}", kShortestLeaseSeconds, kLongestLeaseSeconds);
  }
  if (FLAGS_force && is_from_settings("force")) {
    return fail(EINVAL, "{}: force is for one start only; pass it on the command line",
                FLAGS_settings);
  }
  if (FLAGS_standby && FLAGS_force) {
    return fail(EINVAL, "--force cannot go with --standby, since no one can vouch for the future");
  }
  return Server::Options{cache_bytes / 2, 1s * FLAGS_lease, fence_command(loop)};
}

Result<int> run(const Arguments& paths, HostLoop& loop, World& world) {
  Address address = TRY(value_of_flag("listen", Address::parse(FLAGS_listen)));
  const Server::Options options = TRY(read_options(loop));
  auto device =
      TRY(MetadataDevice::open(world, TRY(open_either_half(world, paths)), Access::kWrite));
  const Label label = device->label();
  const MasterSuperblock master = TRY(read_master(*device, label));
  const ClusterKey key = TRY(ClusterKey::load_matching(FLAGS_key, master.key_fingerprint));
  auto socket = listen_tcp(loop, address);
  if (!socket && !FLAGS_standby)
    TRY(require_no_owner(loop, device->sound_half(), label));  // It says more.
  const bool has_twin = FLAGS_standby && !require_no_owner(loop, device->sound_half(), label);
  if (FLAGS_standby) device.reset();  // The mirror may change while it waits.
  const auto listener = require_key(loop, TRY(std::move(socket)), key);
  const StopSignals signals(loop, [&] {
    announce_stopping();
    listener->close();
  });

  const Filesystem::Options opening{
      {reachable_text(address, world.host), options.fence, FLAGS_force},
      options.lease_bytes / sizeof(Page)};
  const auto metrics = TRY(Exporter::start(loop, FLAGS_metrics, "sanfs_mds_"));
  log::as_server();
  if (metrics) metrics->log_address();
  std::optional<Standby> standby;
  // Mounts wait for the word, so a standby that may be about to serve holds it back.
  Chore standing_by(loop, [&] { announce_ready("standing by on " + address.text()); });
  if (FLAGS_standby) {
    log::info("listening on {}", address.text());
    standing_by.schedule(has_twin ? 0ns : kUsualTakeOver);
  }
  auto opened = FLAGS_standby ? standby.emplace(world, *listener).take_over(paths, opening)
                              : Filesystem::take(world, std::move(device), opening);
  standing_by.stop();
  if (const auto filesystem = TRY(std::move(opened))) {
    log_and_announce_ready(fmt::format("serving '{}' on {}", master.name.get(), address.text()));
    TRY(Server(world, *filesystem, standby ? *standby : *listener, options).run(metrics.get()));
  }
  log::info("stopped cleanly");
  return 0;
}

Result<int> start(const Arguments& arguments) {
  TRY(apply_settings(FLAGS_settings, __FILE__));
  const Arguments paths = arguments.empty() ? split_list(FLAGS_metadata) : arguments;
  if (paths.empty() || paths.size() > kMostHalves) {
    return fail(EINVAL,
                "name the metadata device and any mirror, as arguments or as "
                "--metadata=DEVICE[,MIRROR] in {}",
                FLAGS_settings.empty() ? "a file of --settings" : FLAGS_settings);
  }
  return run_in_real_world({split_list(FLAGS_devices), FLAGS_key},
                           [&](auto& loop, auto& world) { return run(paths, loop, world); });
}

}  // namespace
}  // namespace sanfs::mds

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "sanfs-mds",
      .synopsis =
          "DEVICE [MIRROR] [--listen HOST:PORT] [--devices GLOB,...] [--key FILE] [--standby] "
          "[OPTIONS]",
      .description =
          "Serves the filesystem whose metadata is on DEVICE, until SIGTERM. Either half of a\n"
          "mirror will do; name both, so that it starts when one is gone.\n\n"
          "example: sanfs-mds /dev/sdb --listen 0.0.0.0:7410",
      .flags_file = __FILE__,
      .fewest_arguments = 0,
      .most_arguments = sanfs::mds::kMostHalves};
  return sanfs::run_command(command, argc, argv, sanfs::mds::start);
}
