#include <absl/cleanup/cleanup.h>
#include <fmt/ranges.h>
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
DEFINE_string(mirror, "", "DEVICE that keeps a second copy of the metadata");
DEFINE_string(size, "", "SIZE of the image file or the volume to make, such as 4G");
DEFINE_string(key, "", "new FILE for the cluster key, if not under /etc/sanfs or ~/.config/sanfs");
DEFINE_bool(force, false, "overwrite a filesystem that is not in use");

namespace sanfs::tools {
namespace {

// A key that is not named gets a name that no other has had.
bool has_admin_key(const std::string& key_file) {
  return !key_file.empty() &&
         ::access(ClusterKey{.file = key_file}.admin_file().c_str(), F_OK) == 0;
}

Result<int> make_filesystem(const std::string& path, HostLoop& loop, World& world) {
  TRY(check_plain_name(FLAGS_name, MasterSuperblock::kLongestName));
  NewDevices devices(world);
  Arguments paths{path};
  if (!FLAGS_mirror.empty()) paths.push_back(FLAGS_mirror);
  TRY(devices.check(paths, {FLAGS_size, mds::kSmallestMetadataBytes, FLAGS_force}));
  const auto id = world.random.next<UniqueId>();
  // A filesystem on a target shares the target's key.
  const auto volume = std::ranges::find_if(paths, srp::is_volume_address);
  const bool makes_key = volume == paths.end();
  const bool makes_admin_key = makes_key && !has_admin_key(FLAGS_key);
  const ClusterKey key = TRY(
      makes_key ? ClusterKey::create(world.random, FLAGS_key, key_stem(FLAGS_name, id))
                : key_accepted_at(loop, TRY(srp::VolumeAddress::parse(*volume)).target, FLAGS_key));
  absl::Cleanup remove_key = [&] {
    if (makes_key) ::unlink(key.file.c_str());
    if (makes_admin_key) ::unlink(key.admin_file().c_str());
  };
  const mds::FormatOptions options{.filesystem = id,
                                   .name = FLAGS_name,
                                   .key_fingerprint = key.fingerprint,
                                   .root_user = ::geteuid(),
                                   .root_group = ::getegid()};
  const std::vector<BlockDevice*> halves = TRY(devices.prepare());
  TRY(mds::format_metadata_device(world, *halves.front(), options,
                                  halves.size() > 1 ? halves.back() : nullptr));
  const uint64_t blocks = std::min(halves.front()->block_count(), halves.back()->block_count());
  devices.keep();
  std::move(remove_key).Cancel();
  fmt::print(
      "Made '{}' on {} ({}). Its key is in {}.\nKeep {}, its admin key, off the compute "
      "hosts.\nGive it space for files with addag.\n",
      FLAGS_name, printable(fmt::to_string(fmt::join(paths, " and "))),
      format_size(blocks * kBlockBytes), printable(key.file), printable(key.admin_file()));
  return 0;
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "mkmds",
      .synopsis = "DEVICE [--mirror DEVICE] [--name NAME] [--size SIZE] [--key FILE] [--force]",
      .description =
          "Makes a filesystem whose metadata is on DEVICE, and writes its cluster key.\n\n"
          "example: mkmds /dev/sdb --name scratch",
      .flags_file = __FILE__};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world(
        {.key_file = FLAGS_key, .role = sanfs::Role::kAdmin}, [&](auto& loop, auto& world) {
          return sanfs::tools::make_filesystem(arguments[0], loop, world);
        });
  });
}
