#include <gflags/gflags.h>

#include "ag-tools/check/check.h"
#include "common/base/command_line.h"
#include "common/base/text.h"
#include "common/io/real_world.h"

DEFINE_bool(n, true, "check, and change nothing");
DEFINE_string(devices, "", "GLOB,... of the AGs' devices, in place of a scan");

namespace sanfs::tools {
namespace {

// As fsck(8) has them.
constexpr int kClean = 0;
constexpr int kDamaged = 4;
constexpr int kCouldNotCheck = 8;
constexpr int kBadUsage = 16;

Result<int> check(const std::string& path, World& world) {
  const auto device = TRY(world.devices.open(path, Access::kRead));
  const CheckReport report = TRY(check_filesystem(world, *device));
  for (const std::string& note : report.notes) fmt::print("note: {}\n", printable(note));
  for (const std::string& problem : report.problems) fmt::print("{}\n", printable(problem));
  if (report.problem_count > 0) {
    fmt::print("{}: {}\n", printable(path), count_of(report.problem_count, "problem"));
    return kDamaged;
  }
  fmt::print("{}: clean, {}, {} of {} in files\n", printable(path),
             count_of(report.inodes, "inode"), format_size(report.file_blocks * kBlockBytes),
             format_size(report.total_blocks * kBlockBytes));
  return kClean;
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{.name = "fsck.sanfs",
                               .synopsis = "DEVICE [-n] [--devices GLOB,...]",
                               .description =
                                   "Checks the stopped filesystem whose metadata is on DEVICE. "
                                   "Exits with 0 if it is clean,\n"
                                   "4 if it is damaged, and 8 if it could not be checked.\n\n"
                                   "example: fsck.sanfs /dev/sdb -n",
                               .flags_file = __FILE__,
                               .failure_status = sanfs::tools::kCouldNotCheck,
                               .usage_status = sanfs::tools::kBadUsage};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world(
        sanfs::split_list(FLAGS_devices),
        [&](auto& /*loop*/, auto& world) { return sanfs::tools::check(arguments[0], world); });
  });
}
