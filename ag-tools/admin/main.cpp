#include <gflags/gflags.h>

#include "ag-tools/admin/commands.h"
#include "ag-tools/admin/mounts.h"
#include "common/base/command_line.h"
#include "common/io/real_world.h"
#include "common/net/tls.h"

DEFINE_string(mds, "", "HOST[:PORT] of the server, if not that of this host's mount");
DEFINE_string(key, "", "FILE with the cluster key, if it is not where mkmds puts it");
DEFINE_bool(json, false, "print JSON");

namespace sanfs::tools {
namespace {

constexpr const char* kSynopsis =
    "status | df | layout PATH  [--mds HOST:PORT] [--key FILE] [--json]";

Result<int> report_from(const std::string& address, absl::FunctionRef<Result<Report>(Caller&)> ask,
                        void (*print)(const Report&)) {
  const auto addresses = TRY(Address::parse_list(address));
  const auto keys = TRY(ClusterKey::load_any(FLAGS_key));
  return run_in_real_world({}, [&](UringLoop& loop, World& /*world*/) -> Result<int> {
    Caller server(loop, TRY(connect_securely(loop, addresses, keys)));
    const Report report = TRY(ask(server));
    if (FLAGS_json) {
      fmt::print("{}\n", report.dump(2, ' ', false, Report::error_handler_t::replace));
    } else {
      print(report);
    }
    return 0;
  });
}

Result<int> administer(const Arguments& arguments) {
  const auto is = [&](std::string_view name, size_t count) {
    return arguments[0] == name && arguments.size() == 1 + count;
  };
  const auto server = [] { return FLAGS_mds.empty() ? default_server() : FLAGS_mds; };
  if (is("status", 0)) return report_from(TRY(server()), ask_status, print_status);
  if (is("df", 0)) return report_from(TRY(server()), ask_df, print_df);
  if (is("layout", 1)) {
    const auto ask = [&](Caller& caller) { return ask_layout(caller, arguments[1]); };
    return report_from(TRY(server_of(arguments[1])), ask, print_layout);
  }
  return fail(EINVAL, "usage: sanfs {}", kSynopsis);
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{.name = "sanfs",
                               .synopsis = sanfs::tools::kSynopsis,
                               .description =
                                   "status       the AGs and the clients\n"
                                   "df           used and free space\n"
                                   "layout PATH  where a mounted file lies on the AGs\n\n"
                                   "example: sanfs df --mds mds1",
                               .flags_file = __FILE__,
                               .most_arguments = 2};
  return sanfs::run_command(command, argc, argv, sanfs::tools::administer);
}
