#include <absl/strings/numbers.h>
#include <gflags/gflags.h>

#include <functional>

#include "ag-tools/admin/commands.h"
#include "ag-tools/admin/mend.h"
#include "ag-tools/admin/mounts.h"
#include "ag-tools/admin/volumes.h"
#include "common/base/command_line.h"
#include "common/base/text.h"
#include "common/net/tls.h"
#include "common/real_world.h"

DEFINE_string(mds, "", "HOST[:PORT],... of the server, if not that of this host's mount");
DEFINE_string(key, "", "FILE with the cluster key, if it is not where mkmds puts it");
DEFINE_bool(json, false, "print JSON");
DEFINE_string(size, "", "SIZE of a volume, or of an image file to make");
DEFINE_string(devices, "", "GLOB,... of the AGs' devices, in place of a scan");
DEFINE_string(rate, "", "SIZE of the data to rebuild, move or scrub in a second, at most");
DEFINE_string(memory, "256M", "SIZE of the memory for a volume's tiers");
DEFINE_bool(spread, false, "spread the new volume over the target's group");
DEFINE_bool(cancel, false, "call a drain off");
DEFINE_string(stripe_count, "", "N columns for each file, or 0 for one on each AG");
DEFINE_string(stripe_unit, "", "SIZE that goes to a column before the next has its turn");
DEFINE_string(replicas, "", "N copies of each block, from 1 to 3");
DEFINE_string(ags, "", "N,... of the AGs that files may use, or 'all'");
DEFINE_bool(force, false, "your word that the client is dead, or that the data may be destroyed");

namespace sanfs::tools {
namespace {

constexpr const char* kSynopsis = "COMMAND [--mds HOST:PORT,...] [--key FILE] [--json]";

std::vector<Topic> help_topics() {
  return {
      {"layout",
       "layout PATH      where a mounted file lies on the AGs\n"
       "layout set PATH  changes that, or what new files below a directory inherit\n\n"
       "example: sanfs layout set /mnt/projects --replicas 2",
       {"stripe_count", "stripe_unit", "replicas", "ags"}},
      {"ag",
       "ag list                        the AGs and their members\n"
       "ag replace AG MEMBER [DEVICE]  rebuilds a member, on DEVICE or in place; AG may be 'meta'\n"
       "ag drain AG [--cancel]         moves files off it, from their replicas if it is lost\n"
       "ag remove AG                   takes a drained AG away\n"
       "ag hurt [AG]                   the files that are lost with it, or with those offline\n\n"
       "example: sanfs ag replace 0 2 /dev/sdg",
       {"size", "cancel"}},
      {"volume",
       "volume list TARGET | stats VOLUME   a TARGET is HOST[:PORT], a VOLUME srp://TARGET/NAME\n"
       "volume add-disk TARGET DEVICE       on the target's own host\n"
       "volume create | grow VOLUME --size SIZE\n"
       "volume remove VOLUME\n"
       "volume grant | revoke VOLUME GUID   for an initiator without the key\n"
       "volume tier attach VOLUME DEVICE    flash and memory in front of it\n"
       "volume tier flush | detach VOLUME\n"
       "volume group add TARGET NEW_TARGET  and moves its share of each spread volume\n\n"
       "example: sanfs volume create srp://store1/scratch --size 1T",
       {"size", "memory", "spread"}}};
}

int show(const Report& report, void (*print)(const Report&)) {
  if (FLAGS_json) {
    fmt::print("{}\n", report.dump(2, ' ', false, Report::error_handler_t::replace));
  } else {
    print(report);
  }
  return report.value("ok", true) ? 0 : 1;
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

Result<int> mend_through(const std::string& address,
                         absl::FunctionRef<Result<Report>(const Mender&)> mend) {
  const auto addresses = TRY(Address::parse_list(address));
  const auto keys = TRY(ClusterKey::load_any(FLAGS_key));
  return run_in_real_world(
      {split_list(FLAGS_devices), FLAGS_key}, [&](UringLoop& loop, World& world) -> Result<int> {
        const Mender mender{loop,       world,      secure_dialers(loop, addresses, keys),
                            FLAGS_rate, FLAGS_size, FLAGS_force};
        return show(TRY(mend(mender)), print_mending);
      });
}

std::optional<std::string> if_given(const char* flag) {
  const gflags::CommandLineFlagInfo info = gflags::GetCommandLineFlagInfoOrDie(flag);
  return info.is_default ? std::nullopt : std::optional(info.current_value);
}

// `words` follow "ag".
Result<int> administer_ags(const std::string& server, std::span<const std::string> words) {
  const auto is = [&](std::string_view name, size_t count) {
    return words.size() == 1 + count && words[0] == name;
  };
  if (is("list", 0)) return report_from(server, ask_ags, print_ags);
  if (is("hurt", 0))
    return report_from(server, std::bind_back(ask_hurt_files, std::nullopt), print_hurt_files);
  if (is("replace", 2) || is("replace", 3)) {
    const auto device = is("replace", 3) ? std::optional(words[3]) : std::nullopt;
    return mend_through(
        server, [&](const Mender& mender) { return mender.replace(words[1], words[2], device); });
  }
  if (!is("hurt", 1) && !is("drain", 1) && !is("remove", 1))
    return fail(EINVAL,
                "`sanfs ag` takes list, replace, drain, remove or hurt, and their arguments; see "
                "`sanfs ag --help`");
  const AgNumber ag = TRY(parse_ag(words[1]));
  if (is("hurt", 1))
    return report_from(server, std::bind_back(ask_hurt_files, ag), print_hurt_files);
  if (is("remove", 1)) return report_from(server, std::bind_back(remove_ag, ag), print_done);
  if (FLAGS_cancel) return report_from(server, std::bind_back(cancel_drain, ag), print_done);
  return mend_through(server, std::bind_back(&Mender::drain, ag));
}

Result<int> administer_volumes(VolumeTool::Words words) {
  return run_in_real_world({}, [&](UringLoop& loop, World& world) -> Result<int> {
    const auto find_portal = [&](const Address& target) -> Result<srp::Portal> {
      return srp::Portal{
          secure_dialers(loop, {target}, TRY(ClusterKey::load_any(FLAGS_key))).front()};
    };
    VolumeTool tool(world, {loop, find_portal},
                    {FLAGS_size, FLAGS_memory, FLAGS_rate, FLAGS_spread, FLAGS_force});
    return show(TRY(tool.run(words)), VolumeTool::print);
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
  if (is("layout", 2) && arguments[1] == "set") {
    const LayoutOptions options{if_given("stripe_count"), if_given("stripe_unit"),
                                if_given("replicas"), if_given("ags")};
    return report_from(TRY(server_of(arguments[2])),
                       std::bind_back(set_layout, arguments[2], options), print_done);
  }
  if (is("scrub", 0)) return mend_through(TRY(server()), std::mem_fn(&Mender::scrub));
  if (is("grow", 0)) return report_from(TRY(server()), grow_metadata, print_done);
  if (arguments[0] == "ag") return administer_ags(TRY(server()), std::span(arguments).subspan(1));
  if (arguments[0] == "volume") return administer_volumes(std::span(arguments).subspan(1));
  return fail(EINVAL, "usage: sanfs {}; see --help", kSynopsis);
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "sanfs",
      .synopsis = sanfs::tools::kSynopsis,
      .description =
          "status       the AGs, the clients, and what is degraded or blocked\n"
          "clients      each client, and how it would be fenced\n"
          "evict ID     takes back all that a client holds\n"
          "df           used and free space\n"
          "scrub        compares and mends mirrors, parity and replicas\n"
          "grow         takes in the space that the metadata device has gained\n"
          "layout ...   where files lie; see `sanfs layout --help`\n"
          "ag ...       rebuilding and draining; see `sanfs ag --help`\n"
          "volume ...   storage targets; see `sanfs volume --help`\n\n"
          "example: sanfs df --mds mds1",
      .flags_file = __FILE__,
      .most_arguments = 5,
      .topics = sanfs::tools::help_topics()};
  return sanfs::run_command(command, argc, argv, sanfs::tools::administer);
}
