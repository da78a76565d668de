#include <gflags/gflags.h>

#include <filesystem>

#include "ag-tools/check/check.h"
#include "ag-tools/repair/repair.h"
#include "common/base/command_line.h"
#include "common/base/text.h"
#include "common/real_world.h"
#include "mds/store/metadata_device.h"

DEFINE_bool(n, false, "check, and change nothing, as without -y");
DEFINE_bool(y, false, "repair what is damaged");
DEFINE_bool(force, false, "repair though a silent server cannot be fenced: you know it to be dead");
DEFINE_string(key, "", "FILE with the cluster key, for devices on a storage target");
DEFINE_string(devices, "", "GLOB,... of the AGs' devices, in place of a scan");

namespace sanfs::tools {
namespace {

// As fsck(8) has them.
constexpr int kClean = 0;
constexpr int kRepaired = 1;
constexpr int kDamaged = 4;
constexpr int kCouldNotCheck = 8;
constexpr int kBadUsage = 16;

Result<int> check(const std::string& path, World& world) {
  const CheckReport report = TRY(check_filesystem(world, path));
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

// An AG whose entry is lost has no recorded path, so images are also looked for beside this one.
std::vector<std::string> neighbours_of(const std::string& path) {
  std::vector<std::string> found;
  std::error_code error;
  if (!FLAGS_devices.empty() || !std::filesystem::is_regular_file(path, error)) return found;
  for (const auto& file :
       std::filesystem::directory_iterator(std::filesystem::absolute(path).parent_path(), error)) {
    found.push_back(file.path());
  }
  return found;
}

Result<int> check_and_repair(const Arguments& halves, World& world) {
  if (FLAGS_n && FLAGS_y) return fail(EINVAL, "-n and -y exclude each other");
  const std::string path = TRY(mds::open_either_half(world, halves, Access::kRead))->name();
  const int found = TRY(check(path, world));
  if (found == kClean || !FLAGS_y) return found;
  const auto say = [](const std::string& line) {
    fmt::print("{}\n", printable(line));
    std::fflush(stdout);
  };
  const uint64_t losses =
      TRY(repair_filesystem(world, path, {{.is_alone = FLAGS_force}, neighbours_of(path), say}));
  say(losses == 0 ? "nothing was lost"
                  : count_of(losses, "thing") + " could not be saved; see LOST above");
  return TRY(check(path, world)) == kClean ? kRepaired : kDamaged;
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "fsck.sanfs",
      .synopsis = "DEVICE [MIRROR] [-n | -y] [--devices GLOB,...] [--key FILE] [--force]",
      .description =
          "Checks the stopped filesystem whose metadata is on DEVICE. "
          "Exits with 0 if it is clean,\n"
          "1 if it was repaired, 4 if it is damaged, and 8 if it could not be checked.\n\n"
          "example: fsck.sanfs /dev/sdb -n",
      .flags_file = __FILE__,
      .most_arguments = 2,
      .failure_status = sanfs::tools::kCouldNotCheck,
      .usage_status = sanfs::tools::kBadUsage};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world({sanfs::split_list(FLAGS_devices), FLAGS_key},
                                    [&](auto& /*loop*/, auto& world) {
                                      return sanfs::tools::check_and_repair(arguments, world);
                                    });
  });
}
