#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <gflags/gflags.h>

#include <filesystem>

#include "ag-tools/new_devices.h"
#include "common/base/command_line.h"
#include "common/base/text.h"
#include "common/format/superblocks.h"
#include "common/io/real_world.h"
#include "common/net/cluster_key.h"
#include "mds/tree/format.h"

DEFINE_string(name, "sanfs", "NAME of the filesystem");
DEFINE_string(size, "", "SIZE of the image file to make, such as 4G");
DEFINE_string(key, "", "new FILE for the cluster key, if not under /etc/sanfs or ~/.config/sanfs");
DEFINE_bool(force, false, "overwrite a filesystem that is not in use");

namespace sanfs::tools {
namespace {

Status check_name(const std::string& name) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  if (!name.empty() && name.size() <= MasterSuperblock::kLongestName &&
      std::ranges::all_of(name, is_plain)) {
    return {};
  }
  return fail(EINVAL, "'{}' cannot be a name; use 1 to {} letters, digits, '-', '_' and '.'", name,
              MasterSuperblock::kLongestName);
}

Result<std::string> key_path(const UniqueId& filesystem) {
  if (!FLAGS_key.empty()) return FLAGS_key;
  std::error_code error;
  std::filesystem::create_directories(key_folder(), error);
  if (error) return fail_system(error.value(), "cannot create " + key_folder());
  return fmt::format("{}/{}-{:.8}.key", key_folder(), FLAGS_name, filesystem.text());
}

Result<int> make_filesystem(const std::string& path, World& world) {
  TRY(check_name(FLAGS_name));
  NewDevices devices(world);
  TRY(devices.check({path}, {FLAGS_size, mds::kSmallestMetadataBytes, FLAGS_force}));

  const auto key = world.random.next<ClusterKey>();
  const mds::FormatOptions options{.filesystem = world.random.next<UniqueId>(),
                                   .name = FLAGS_name,
                                   .key_fingerprint = key.fingerprint(),
                                   .root_user = ::geteuid(),
                                   .root_group = ::getegid()};
  const std::string key_file = TRY(key_path(options.filesystem));
  TRY(key.save(key_file));
  absl::Cleanup remove_key = [&] { ::unlink(key_file.c_str()); };

  BlockDevice& device = *TRY(devices.prepare()).front();
  TRY(mds::format_metadata_device(world, device, options));
  devices.keep();
  std::move(remove_key).Cancel();
  fmt::print("Made '{}' on {} ({}). Its key is in {}.\nGive it space for files with addag.\n",
             FLAGS_name, printable(path), format_size(device.block_count() * kBlockBytes),
             printable(key_file));
  return 0;
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "mkmds",
      .synopsis = "DEVICE [--name NAME] [--size SIZE] [--key FILE] [--force]",
      .description =
          "Makes a filesystem whose metadata is on DEVICE, and writes its cluster key.\n\n"
          "example: mkmds /dev/sdb --name scratch",
      .flags_file = __FILE__};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world({}, [&](auto& /*loop*/, auto& world) {
      return sanfs::tools::make_filesystem(arguments[0], world);
    });
  });
}
