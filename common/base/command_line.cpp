#include "common/base/command_line.h"

#include <absl/strings/str_replace.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <csignal>

#include "common/base/log.h"

DECLARE_bool(help);
DECLARE_bool(version);

// How gflags exits after a bad flag. The library exports it, but its header leaves it out.
namespace GFLAGS_NAMESPACE {
extern void (*gflags_exitfunc)(int);  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
}

namespace sanfs {
namespace {

void print_help(const Command& command, const std::string& word) {
  const auto topic = std::ranges::find(command.topics, word, &Topic::word);
  const bool is_main = topic == command.topics.end();
  fmt::print("usage: {} {}\n\n{}\n\n", command.name, command.synopsis,
             is_main ? command.description : topic->description);
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  for (const auto& flag : flags) {
    if (flag.filename != command.flags_file) continue;
    const auto names_it = [&](const Topic& it) {
      return std::ranges::contains(it.flags, flag.name);
    };
    if (std::ranges::any_of(command.topics, names_it) && (is_main || !names_it(*topic))) continue;
    const bool has_default = flag.type != "bool" && !flag.default_value.empty();
    const std::string name = absl::StrReplaceAll(flag.name, {{"_", "-"}});
    fmt::print("  {:14} {}{}\n", (name.size() == 1 ? "-" : "--") + name, flag.description,
               has_default ? fmt::format(" (default {})", flag.default_value) : "");
  }
}

}  // namespace

int run_command(const Command& command, int argc, char** argv,
                absl::FunctionRef<Result<int>(const Arguments&)> body) {
  log::as_command(command.name);
  std::signal(SIGPIPE, SIG_IGN);
  // Its own status is 1, which from fsck would mean "repaired".
  static const int usage_status = command.usage_status;
  GFLAGS_NAMESPACE::gflags_exitfunc = [](int /*status*/) { std::exit(usage_status); };
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, true);
  if (FLAGS_help) {
    print_help(command, argc > 1 ? argv[1] : "");
    return 0;
  }
  if (FLAGS_version) {
    fmt::print("{} {}\n", command.name, SANFS_VERSION);
    return 0;
  }
  const Arguments arguments(argv + 1, argv + argc);
  if (arguments.size() < command.fewest_arguments || arguments.size() > command.most_arguments) {
    log::error("usage: {} {}", command.name, command.synopsis);
    return command.usage_status;
  }
  const Result<int> status = body(arguments);
  if (!status) log::error("{}", status.error().text());
  return status.value_or(command.failure_status);
}

}  // namespace sanfs
