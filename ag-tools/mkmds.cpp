#include <absl/cleanup/cleanup.h>
#include <gflags/gflags.h>

#include "ag-tools/new_devices.h"
#include "common/base/command_line.h"
#include "common/base/text.h"
#include "common/format/superblocks.h"
#include "common/net/cluster_key.h"
#include "common/real_world.h"
#include "common/srp/control.h"
#include "mds/tree/format.h"

DEFINE_string(name, "sanfs", "NAME of the filesystem");
DEFINE_string(size, "", "SIZE of the image file or the volume to make, such as 4G");
DEFINE_string(key, "", "new FILE for the cluster key, if not under /etc/sanfs or ~/.config/sanfs");
DEFINE_bool(force, false, "overwrite a filesystem that is not in use");

namespace sanfs::tools {
namespace {

Result<int> make_filesystem(const std::string& path, UringLoop& loop, World& world) {
  TRY(check_plain_name(FLAGS_name, MasterSuperblock::kLongestName));
  NewDevices devices(world);
  TRY(devices.check({path}, {FLAGS_size, mds::kSmallestMetadataBytes, FLAGS_force}));
  const auto id = world.random.next<UniqueId>();
  // A filesystem on a target shares the target's key.
  const bool makes_key = !srp::is_volume_address(path);
  const ClusterKey key =
      TRY(makes_key ? ClusterKey::create(world.random, FLAGS_key,
                                         fmt::format("{}-{:.8}", FLAGS_name, id.text()))
                    : key_of_target(loop, TRY(srp::VolumeAddress::parse(path)).target, FLAGS_key));
  absl::Cleanup remove_key = [&] {
    if (makes_key) ::unlink(key.file.c_str());
  };
  const mds::FormatOptions options{.filesystem = id,
                                   .name = FLAGS_name,
                                   .key_fingerprint = key.fingerprint(),
                                   .root_user = ::geteuid(),
                                   .root_group = ::getegid()};
  BlockDevice& device = *TRY(devices.prepare()).front();
  TRY(mds::format_metadata_device(world, device, options));
  devices.keep();
  std::move(remove_key).Cancel();
  fmt::print("Made '{}' on {} ({}). Its key is in {}.\nGive it space for files with addag.\n",
             FLAGS_name, printable(path), format_size(device.block_count() * kBlockBytes),
             printable(key.file));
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
    return sanfs::run_in_real_world({.key_file = FLAGS_key}, [&](auto& loop, auto& world) {
      return sanfs::tools::make_filesystem(arguments[0], loop, world);
    });
  });
}
