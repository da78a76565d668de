#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <gflags/gflags.h>
#include <unistd.h>

#include <functional>

#include "ag-tools/admin/commands.h"
#include "ag-tools/admin/keys.h"
#include "ag-tools/admin/mend.h"
#include "ag-tools/admin/mounts.h"
#include "ag-tools/admin/volumes.h"
#include "ag-tools/admin/warm.h"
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
DEFINE_string(stripe_count, "", "N columns for each file, or 0 for one on each AG, up to 16");
DEFINE_string(stripe_unit, "", "SIZE that goes to a column before the next has its turn");
DEFINE_string(replicas, "", "N copies of each block, from 1 to 3");
DEFINE_string(ags, "", "N,... of the AGs that files may use, or 'all'");
DEFINE_string(bytes, "", "SIZE that the files may take up, or 'none'");
DEFINE_string(files, "", "N files that there may be, or 'none'");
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
       "ag show AG                     its members, and the sizes of its free extents\n"
       "ag replace AG MEMBER [DEVICE]  rebuilds a member, on DEVICE or in place; AG may be 'meta'\n"
       "ag drain AG [--cancel]         moves files off it, from their replicas if it is lost\n"
       "ag remove AG                   takes a drained AG away\n"
       "ag hurt [AG]                   the files that are lost with it, or with those offline\n\n"
       "example: sanfs ag replace 0 2 /dev/sdg",
       {"size", "cancel"}},
      {"pool",
       "pool            what each client lends and holds, and where its reads came from\n"
       "pool warm PATH  loads a tree into the pool, through a mount that is in it\n\n"
       "example: sanfs pool warm /mnt/data/genome"},
      {"quota",
       "quota                    what each user, group and tree uses, and its limits\n"
       "quota set KIND WHO       for user NAME, group NAME or tree PATH\n"
       "quota remove KIND WHO\n"
       "du PATH                  what a tree with a quota uses, at once\n\n"
       "example: sanfs quota set tree /mnt/projects/atlas --bytes 20T --files 5000000",
       {"bytes", "files"}},
      {"key",
       "key rotate            adds new secrets to this host's cluster key and admin key\n"
       "key retire            removes the old ones, once every host has the new\n"
       "key replace [DEVICE]  makes a key that is lost, for the filesystem on DEVICE or for a "
       "target\n\n"
       "example: sanfs key rotate --key /etc/sanfs/scratch.key"},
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

using Printer = void (*)(const Report&);
using Words = std::span<const std::string>;

Result<std::string> chosen_server() { return FLAGS_mds.empty() ? default_server() : FLAGS_mds; }

// `work` gets the ways to the server.
Result<int> report_on(
    const Result<std::string>& server, Printer print,
    absl::FunctionRef<Result<Report>(HostLoop&, World&, std::vector<Dialer>)> work) {
  const auto addresses = TRY(Address::parse_list(TRY(auto(server))));
  const auto keys = TRY(ClusterKey::load_any(FLAGS_key));
  return run_in_real_world(
      {split_list(FLAGS_devices), FLAGS_key, Role::kAdmin},
      [&](HostLoop& loop, World& world) -> Result<int> {
        return show(TRY(work(loop, world, secure_dialers(loop, addresses, keys, Role::kAdmin))),
                    print);
      });
}

Result<int> ask(absl::FunctionRef<Result<Report>(Caller&)> question, Printer print,
                const Result<std::string>& server = chosen_server()) {
  return report_on(server, print,
                   [&](HostLoop& loop, World&, const auto& servers) -> Result<Report> {
                     return question(*TRY(find_server(loop, servers)));
                   });
}

Result<int> mend(absl::FunctionRef<Result<Report>(const Mender&)> work) {
  return report_on(chosen_server(), print_mending, [&](HostLoop& loop, World& world, auto servers) {
    return work({loop, world, std::move(servers), FLAGS_rate, FLAGS_size, FLAGS_force});
  });
}

Result<std::string> server_of(const std::string& path) { return TRY(mount_of(path)).server; }

std::optional<std::string> if_given(const char* flag) {
  const gflags::CommandLineFlagInfo info = gflags::GetCommandLineFlagInfoOrDie(flag);
  return info.is_default ? std::nullopt : std::optional(info.current_value);
}

Result<int> evict_client(Words words) {
  uint64_t id = 0;
  if (!absl::SimpleAtoi(words[0], &id))
    return fail(EINVAL, "'{}' is not a client's id; `sanfs clients` lists them", words[0]);
  return ask([&](Caller& server) { return evict(server, id, FLAGS_force); }, print_eviction);
}

Result<int> show_layout(Words words) {
  return ask([&](Caller& server) { return ask_layout(server, words[0]); }, print_layout,
             server_of(words[0]));
}

Result<int> change_layout(Words words) {
  const LayoutOptions options{if_given("stripe_count"), if_given("stripe_unit"),
                              if_given("replicas"), if_given("ags")};
  return ask([&](Caller& server) { return set_layout(server, words[0], options); }, print_done,
             server_of(words[0]));
}

Result<int> warm(Words words) {
  return report_on(server_of(words[0]), print_mending,
                   [&](HostLoop& loop, World&, const auto& servers) -> Result<Report> {
                     return warm_pool(loop, *TRY(find_server(loop, servers)), words[0]);
                   });
}

Result<int> list_hurt_files(Words words) {
  std::optional<AgNumber> ag;
  if (!words.empty()) ag = TRY(parse_ag(words[0]));
  return ask([&](Caller& server) { return ask_hurt_files(server, ag); }, print_hurt_files);
}

Result<int> replace_member(Words words) {
  const auto device = words.size() > 2 ? std::optional(words[2]) : std::nullopt;
  return mend([&](const Mender& mender) { return mender.replace(words[0], words[1], device); });
}

Result<int> drain_ag(Words words) {
  const AgNumber ag = TRY(parse_ag(words[0]));
  return FLAGS_cancel ? ask([&](Caller& server) { return cancel_drain(server, ag); }, print_done)
                      : mend([&](const Mender& mender) { return mender.drain(ag); });
}

Result<int> show_ag(Words words) {
  const AgNumber ag = TRY(parse_ag(words[0]));
  return ask([&](Caller& server) { return ask_free_space(server, ag); }, print_free_space);
}

Result<int> take_ag_away(Words words) {
  const AgNumber ag = TRY(parse_ag(words[0]));
  return ask([&](Caller& server) { return remove_ag(server, ag); }, print_done);
}

Result<int> show_du(Words words) {
  return ask([&](Caller& server) { return ask_du(server, words[0]); }, print_du,
             server_of(words[0]));
}

Result<int> change_quota(Words words, bool removes) {
  const QuotaOptions options{if_given("bytes"), if_given("files"), removes};
  return ask([&](Caller& server) { return set_quota(server, words[0], words[1], options); },
             print_quotas, words[0] == "tree" ? server_of(words[1]) : chosen_server());
}

// On a terminal it goes on until it is stopped. Otherwise it reports once.
Result<int> watch_activity(Words /*words*/) {
  constexpr Duration kInterval = 1s;
  return report_on(chosen_server(), print_activity,
                   [&](HostLoop& loop, World&, const auto& servers) -> Result<Report> {
                     const auto server = TRY(find_server(loop, servers));
                     TRY(ask_activity(*server, kInterval));
                     while (true) {
                       loop.sleep(kInterval);
                       Report report = TRY(ask_activity(*server, kInterval));
                       if (FLAGS_json || ::isatty(STDOUT_FILENO) == 0) return report;
                       fmt::print("\x1b[H\x1b[J");
                       print_activity(report);
                       std::fflush(stdout);
                     }
                   });
}

Result<int> on_this_host(absl::FunctionRef<Result<Report>(World&)> work) {
  return run_in_real_world({.key_file = FLAGS_key}, [&](HostLoop&, World& world) -> Result<int> {
    return show(TRY(work(world)), print_done);
  });
}

Result<int> replace_lost_keys(Words words) {
  const auto device = words.empty() ? std::nullopt : std::optional(words[0]);
  return on_this_host([&](World& world) { return replace_keys(world, FLAGS_key, device); });
}

Result<int> administer_volumes(VolumeTool::Words words) {
  return run_in_real_world({}, [&](HostLoop& loop, World& world) -> Result<int> {
    const auto find_portal = [&](const Address& target) -> Result<srp::Portal> {
      return srp::Portal{
          secure_dialers(loop, {target}, TRY(ClusterKey::load_any(FLAGS_key)), Role::kAdmin)
              .front()};
    };
    VolumeTool tool(world, {loop, find_portal},
                    {FLAGS_size, FLAGS_memory, FLAGS_rate, FLAGS_spread, FLAGS_force});
    return show(TRY(tool.run(words)), VolumeTool::print);
  });
}

struct Subcommand {
  Arguments name;
  size_t fewest_words;
  size_t most_words;
  Result<int> (*run)(Words);
  Arguments flags;  // Beside those that lead to the server, and --json.
};

std::vector<Subcommand> subcommands() {
  return {
      {{"status"}, 0, 0, [](Words) { return ask(ask_status, print_status); }},
      {{"df"}, 0, 0, [](Words) { return ask(ask_df, print_df); }},
      {{"clients"}, 0, 0, [](Words) { return ask(ask_clients, print_clients); }},
      {{"evict"}, 1, 1, evict_client, {"force"}},
      {{"scrub"}, 0, 0, [](Words) { return mend(std::mem_fn(&Mender::scrub)); }, {"rate"}},
      {{"grow"}, 0, 0, [](Words) { return ask(grow_metadata, print_done); }},
      {{"layout"}, 1, 1, show_layout},
      {{"layout", "set"}, 1, 1, change_layout, {"stripe_count", "stripe_unit", "replicas", "ags"}},
      {{"top"}, 0, 0, watch_activity},
      {{"du"}, 1, 1, show_du},
      {{"quota"}, 0, 0, [](Words) { return ask(ask_quotas, print_quotas); }},
      {{"quota", "set"},
       2,
       2,
       [](Words words) { return change_quota(words, false); },
       {"bytes", "files"}},
      {{"quota", "remove"}, 2, 2, [](Words words) { return change_quota(words, true); }},
      {{"key", "rotate"},
       0,
       0,
       [](Words) {
         return on_this_host([](World& world) { return rotate_keys(world.random, FLAGS_key); });
       }},
      {{"key", "retire"},
       0,
       0,
       [](Words) { return on_this_host([](World&) { return retire_keys(FLAGS_key); }); }},
      {{"key", "replace"}, 0, 1, replace_lost_keys},
      {{"pool"}, 0, 0, [](Words) { return ask(ask_pool, print_pool); }},
      {{"pool", "warm"}, 1, 1, warm},
      {{"ag", "list"}, 0, 0, [](Words) { return ask(ask_ags, print_ags); }},
      {{"ag", "show"}, 1, 1, show_ag},
      {{"ag", "hurt"}, 0, 1, list_hurt_files},
      {{"ag", "replace"}, 2, 3, replace_member, {"size", "rate", "force"}},
      {{"ag", "drain"}, 1, 1, drain_ag, {"rate", "cancel"}},
      {{"ag", "remove"}, 1, 1, take_ag_away},
      {{"volume"}, 0, 4, administer_volumes, {"size", "memory", "rate", "spread", "force"}},
  };
}

Status refuse_other_flags(const Subcommand& subcommand) {
  const Arguments common{"mds", "key", "devices", "json"};
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  for (const gflags::CommandLineFlagInfo& flag : flags) {
    if (flag.filename != __FILE__ || flag.is_default || std::ranges::contains(common, flag.name) ||
        std::ranges::contains(subcommand.flags, flag.name))
      continue;
    return fail(EINVAL, "`sanfs {}` does not take --{}", absl::StrJoin(subcommand.name, " "),
                absl::StrReplaceAll(flag.name, {{"_", "-"}}));
  }
  return {};
}

Result<int> administer(const Arguments& arguments) {
  for (const Subcommand& subcommand : subcommands()) {
    if (!std::ranges::starts_with(arguments, subcommand.name)) continue;
    const Words words = Words(arguments).subspan(subcommand.name.size());
    if (words.size() < subcommand.fewest_words || words.size() > subcommand.most_words) continue;
    TRY(refuse_other_flags(subcommand));
    return subcommand.run(words);
  }
  if (std::ranges::contains(help_topics(), arguments[0], &Topic::word))
    return fail(EINVAL, "`sanfs {0}` does not take those arguments; see `sanfs {0} --help`",
                arguments[0]);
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
          "top | df     who makes the load and waits on leases; used and free space\n"
          "clients      each client, and how it would be fenced\n"
          "evict ID     takes back all that a client holds\n"
          "scrub        compares and mends mirrors, parity and replicas\n"
          "grow         takes in the space that the metadata device has gained\n"
          "quota | du   limits, and what is used; see `sanfs quota --help`\n"
          "layout ...   where files lie; see `sanfs layout --help`\n"
          "ag ...       rebuilding and draining; see `sanfs ag --help`\n"
          "pool ...     the clients' shared memory; see `sanfs pool --help`\n"
          "key ...      rotating and replacing keys; see `sanfs key --help`\n"
          "volume ...   storage targets; see `sanfs volume --help`\n\n"
          "example: sanfs df --mds mds1",
      .flags_file = __FILE__,
      .most_arguments = 5,
      .topics = sanfs::tools::help_topics()};
  return sanfs::run_command(command, argc, argv, sanfs::tools::administer);
}
