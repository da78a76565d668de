#include <fcntl.h>
#include <gflags/gflags.h>

#include <filesystem>

#include "common/base/command_line.h"
#include "common/base/log.h"
#include "common/base/service.h"
#include "common/base/settings.h"
#include "common/base/text.h"
#include "common/io/signals.h"
#include "common/net/rdma/fabric.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "common/real_world.h"
#include "srp-target/server.h"
#include "srp-target/volumes/rocks_records.h"

DEFINE_string(settings, "", "FILE with these flags, one to a line; the command line overrides it");
DEFINE_string(listen, "0.0.0.0:7420", "HOST:PORT to serve TCP on; port 0 picks a free one");
DEFINE_string(rdma, "", "HOST:PORT to serve RDMA on, if not the same; or off");
DEFINE_string(key, "", "FILE with the cluster key; a new target makes it if it is not there");
DEFINE_string(devices, "", "GLOB,... of the pool's disks, in place of a scan");
DEFINE_string(metrics, "", "HOST:PORT to serve Prometheus on");
DEFINE_string(request_limit, "", "SIZE of all the volumes that addag and mkmds may ask for");

namespace sanfs::target {
namespace {

namespace fs = std::filesystem;

// A new target makes the key if there is none, since a filesystem's metadata may be about to lie on
// it.
Result<ClusterKey> find_key(Random& random, bool is_new) {
  std::error_code ignored;
  auto found = ClusterKey::load_only(FLAGS_key);
  if (found) return found;
  const bool is_absent =
      FLAGS_key.empty() ? found.error().code == ENOKEY : !fs::exists(FLAGS_key, ignored);
  if (!is_new || !is_absent) return found;
  ClusterKey key = TRY(ClusterKey::create(random, FLAGS_key, "target"));
  log::info("made the cluster key {}", key.file);
  return key;
}

// Returns whether it is new.
Result<bool> check_state_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder / "records", error)) return false;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    return fail(EEXIST, "{} is neither an empty folder nor a target's state", folder.string());
  }
  return true;
}

Result<int> run(const fs::path& folder, HostLoop& loop, World& world) {
  Address address = TRY(value_of_flag("listen", srp::parse_target(FLAGS_listen)));
  std::optional<Address> rdma;
  if (!FLAGS_rdma.empty() && FLAGS_rdma != "off")
    rdma = TRY(value_of_flag("rdma", srp::parse_target(FLAGS_rdma)));
  if (rdma && rdma->port == 0) return fail(EINVAL, "--rdma needs a port other than 0");
  Control::Options options;
  if (!FLAGS_request_limit.empty())
    options.request_limit_blocks =
        TRY(value_of_flag("request-limit", parse_size(FLAGS_request_limit))) / kBlockBytes;
  const bool is_new = TRY(check_state_folder(folder));
  auto socket = TRY(listen_tcp(loop, address));
  if (FLAGS_rdma.empty()) rdma = address;
  if (rdma) options.rdma_address = rdma->text();
  const auto streams = require_key(loop, std::move(socket), TRY(find_key(world.random, is_new)));
  const StopSignals signals(loop, [&] {
    announce_stopping();
    streams->close();
  });

  std::error_code error;
  fs::create_directories(folder, error);
  if (is_new && !error) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) return fail_system(error.value(), "cannot create " + folder.string());
  const auto records = TRY(open_rocks_records(loop, folder / "records"));
  const auto metrics = TRY(Exporter::start(loop, FLAGS_metrics, "sanfs_target_"));
  log::as_server();
  if (metrics) metrics->log_address();
  const auto server = TRY(Server::open(world, *records, options));
  if (is_new)
    ::syncfs(Descriptor(::open(folder.c_str(), O_RDONLY | O_CLOEXEC))
                 .get());  // For the folders' own names.
  Fabric fabric(loop);
  const auto links = rdma ? fabric.listen(*rdma) : nullptr;
  log_and_announce_ready("serving volumes on " + address.text());
  TRY(server->run(*streams, links.get(), metrics.get()));
  log::info("stopped cleanly");
  return 0;
}

Result<int> start(const Arguments& arguments) {
  TRY(apply_settings(FLAGS_settings, __FILE__));
  return run_in_real_world({split_list(FLAGS_devices), FLAGS_key},
                           [&](auto& loop, auto& world) { return run(arguments[0], loop, world); });
}

}  // namespace
}  // namespace sanfs::target

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "sanfs-target",
      .synopsis = "STATE_DIR [--listen HOST:PORT] [--rdma HOST:PORT] [--key FILE] [OPTIONS]",
      .description =
          "Serves volumes on this host's disks, over RDMA and TCP, until SIGTERM. STATE_DIR says "
          "where\n"
          "each volume lies. Give it disks with `sanfs volume add-disk`.\n\n"
          "example: sanfs-target /var/lib/sanfs/target",
      .flags_file = __FILE__};
  return sanfs::run_command(command, argc, argv, sanfs::target::start);
}
