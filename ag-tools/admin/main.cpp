#include <absl/strings/numbers.h>
#include <gflags/gflags.h>

#include "ag-tools/admin/commands.h"
#include "ag-tools/admin/mounts.h"
#include "ag-tools/admin/volumes.h"
#include "common/base/command_line.h"
#include "common/net/tls.h"
#include "common/real_world.h"

DEFINE_string(mds, "", "HOST[:PORT],... of the server, if not that of this host's mount");
DEFINE_string(key, "", "FILE with the cluster key, if it is not where mkmds puts it");
DEFINE_bool(json, false, "print JSON");
DEFINE_string(size, "", "SIZE of a volume, or of an image file to make for add-disk");
DEFINE_bool(force, false, "your word that the client is dead, or that the data may be destroyed");

namespace sanfs::tools {
namespace {

constexpr const char* kSynopsis = "COMMAND [--mds HOST:PORT,...] [--key FILE] [--json]";

int show(const Report& report, void (*print)(const Report&)) {
  if (FLAGS_json) {
    fmt::print("{}\n", report.dump(2, ' ', false, Report::error_handler_t::replace));
  } else {
    print(report);
  }
  return 0;
}

Result<int> report_from(const std::string& address, absl::FunctionRef<Result<Report>(Caller&)> ask,
                        void (*print)(const Report&)) {
  const auto addresses = TRY(Address::parse_list(address));
  const auto keys = TRY(ClusterKey::load_any(FLAGS_key));
  return run_in_real_world({}, [&](UringLoop& loop, World& /*world*/) -> Result<int> {
    const auto server = TRY(find_server(loop, secure_dialers(loop, addresses, keys)));
    return show(TRY(ask(*server)), print);
  });
}

Result<int> ask_target(const VolumeCommand& command) {
  const auto keys = TRY(ClusterKey::load_any(FLAGS_key));
  return run_in_real_world({}, [&](UringLoop& loop, World& world) -> Result<int> {
    const auto target =
        TRY(srp::call_target(loop, secure_dialers(loop, {command.target}, keys).front()));
    return show(TRY(command.ask(world, *target)), command.print);
  });
}

Result<int> administer(const Arguments& arguments) {
  const auto is = [&](std::string_view name, size_t count) {
    return arguments[0] == name && arguments.size() == 1 + count;
  };
  const auto server = [] { return FLAGS_mds.empty() ? default_server() : FLAGS_mds; };
  if (is("status", 0)) return report_from(TRY(server()), ask_status, print_status);
  if (is("df", 0)) return report_from(TRY(server()), ask_df, print_df);
  if (is("clients", 0)) return report_from(TRY(server()), ask_clients, print_clients);
  if (is("evict", 1)) {
    uint64_t id = 0;
    if (!absl::SimpleAtoi(arguments[1], &id)) {
      return fail(EINVAL, "'{}' is not a client's id; `sanfs clients` lists them", arguments[1]);
    }
    const auto ask = [&](Caller& caller) { return evict(caller, id, FLAGS_force); };
    return report_from(TRY(server()), ask, print_eviction);
  }
  if (is("layout", 1)) {
    const auto ask = [&](Caller& caller) { return ask_layout(caller, arguments[1]); };
    return report_from(TRY(server_of(arguments[1])), ask, print_layout);
  }
  if (arguments[0] == "volume") {
    return ask_target(
        TRY(VolumeCommand::parse(std::span(arguments).subspan(1), FLAGS_size, FLAGS_force)));
  }
  return fail(EINVAL, "usage: sanfs {}; see --help", kSynopsis);
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "sanfs",
      .synopsis = sanfs::tools::kSynopsis,
      .description =
          "status       the AGs, the clients, and what is blocked\n"
          "clients      each client, and how it would be fenced\n"
          "evict ID     takes back all that a client holds\n"
          "df           used and free space\n"
          "layout PATH  where a mounted file lies on the AGs\n\n"
          "volume list TARGET                        a storage target's volumes and disks\n"
          "volume add-disk TARGET DEVICE [--size SIZE] [--force]   on the target's own host\n"
          "volume create | grow VOLUME --size SIZE\n"
          "volume remove VOLUME [--force]\n"
          "volume grant | revoke VOLUME GUID         for an initiator without the key\n"
          "A TARGET is HOST[:PORT], and a VOLUME is srp://HOST[:PORT]/NAME.\n\n"
          "example: sanfs df --mds mds1",
      .flags_file = __FILE__,
      .most_arguments = 4};
  return sanfs::run_command(command, argc, argv, sanfs::tools::administer);
}
