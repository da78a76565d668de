#include <gflags/gflags.h>

#include "client/fuse/daemon.h"
#include "client/fuse/mount.h"
#include "client/pool/hosted_pool.h"
#include "common/base/command_line.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/tls.h"
#include "common/real_world.h"

DEFINE_string(o, "", "OPTIONS, separated by commas");
DEFINE_bool(f, false, "stay in the foreground, and log to standard error");
DEFINE_bool(n, false, "ignored; mount(8) may pass it");
DEFINE_bool(s, false, "ignored; mount(8) may pass it");
DEFINE_bool(v, false, "ignored; mount(8) may pass it");

namespace sanfs::client {
namespace {

constexpr const char* kProgram = "mount.sanfs";
constexpr int kMountFailure = 32;  // As mount(8) has it.

// gflags keeps only the last -o, but shows each to its validator.
std::string all_options;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
DEFINE_validator(o, [](const char* /*flag*/, const std::string& options) {
  all_options += options + ",";
  return true;
});

// Peers are to reach it as its server does, unless it has been told of a better way.
Result<std::unique_ptr<HostedPool>> start_pool(HostLoop& loop, World& world,
                                               const MountOptions& options,
                                               const std::string& mountpoint) {
  Result<ClusterKey> key = fail(ENOKEY);
  auto server = options.servers.begin();
  while (!(key = key_accepted_at(loop, *server, options.key_file))) {
    if (++server == options.servers.end()) return fail(key.error());
  }
  Address address = options.pool_address.value_or(Address{"0.0.0.0", 0});
  if (address.is_wildcard()) address.host = TRY(server->source()).host;
  return HostedPool::start(loop, world.random, address, *key,
                           {options.pool_bytes, mountpoint, options.is_weak});
}

Result<int> mount(const Arguments& arguments) {
  // That changes only flags of the kernel's, which mount(8) can do without us.
  if (std::ranges::contains(split_list(all_options), "remount")) {
    ::execlp("mount", "mount", "--internal-only", "-o", all_options.c_str(), "--",
             arguments[1].c_str(), nullptr);
    return fail_system(errno, "cannot run mount");
  }
  const auto options = TRY(MountOptions::parse(arguments[0], all_options));
  const std::string mountpoint = TRY(check_mountpoint(arguments[1]));
  const auto keys = TRY(ClusterKey::load_any(options.key_file));
  std::optional<Daemon> daemon;
  if (!FLAGS_f) daemon = TRY(Daemon::fork());
  return run_in_real_world(
      {options.device_patterns, options.key_file}, [&](auto& loop, World& world) -> Result<int> {
        const auto pool =
            options.pool_bytes > 0 ? TRY(start_pool(loop, world, options, mountpoint)) : nullptr;
        const auto session =
            TRY(Session::start(world, secure_dialers(loop, options.servers, keys)));
        if (pool) session->join_pool(**pool);
        TRY(serve_mount(loop, *session, options, mountpoint, [&] {
          log::as_server();
          if (daemon) daemon->detach(kProgram);
          log::info("mounted {} on {}", options.source, mountpoint);
        }));
        log::info("unmounted {}", mountpoint);
        return 0;
      });
}

}  // namespace
}  // namespace sanfs::client

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = sanfs::client::kProgram,
      .synopsis = "HOST[:PORT][,HOST...]:/[DIRECTORY] MOUNTPOINT [-f] [-o OPTIONS]",
      .description =
          "Mounts the filesystem that HOST serves, and returns once the mount works.\n\n"
          "options:\n"
          "  key=FILE          the cluster key, if it is not where mkmds puts it\n"
          "  devices=GLOB,...  the AGs' devices, in place of a scan\n"
          "  inodes=COUNT      how many to cache (131072)\n"
          "  buffers=SIZE      memory for dirty data and read-ahead (128M)\n"
          "  threads=COUNT     that take data back from the kernel at once (4)\n"
          "  poll=MICROSECONDS how long to spin after a request before sleeping (50)\n"
          "  pool=SIZE         memory to lend to a cache that all such mounts share\n"
          "  pool_listen=HOST[:PORT], pool_consistency=strong|weak\n"
          "  metrics=HOST:PORT where to serve Prometheus\n"
          "  allow_suid, allow_dev  suid and dev, under names that mount(8) passes on\n"
          "  ro, noatime, suid, dev, sync, allow_other and most other generic ones\n\n"
          "example: mount.sanfs mds1:/ /mnt/scratch -o key=/etc/sanfs/scratch.key",
      .flags_file = __FILE__,
      .fewest_arguments = 2,
      .most_arguments = 2,
      .failure_status = sanfs::client::kMountFailure,
      .usage_status = 1};
  return sanfs::run_command(command, argc, argv, sanfs::client::mount);
}
