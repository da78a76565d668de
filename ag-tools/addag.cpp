#include <gflags/gflags.h>

#include <filesystem>

#include "ag-tools/admin/mounts.h"
#include "ag-tools/new_devices.h"
#include "common/base/command_line.h"
#include "common/base/text.h"
#include "common/net/tls.h"
#include "common/protocol/caller.h"
#include "common/protocol/convert.h"
#include "common/real_world.h"
#include "common/srp/control.h"
#include "mds/space/members.h"
#include "mds/tree/filesystem.h"

DEFINE_string(size, "", "SIZE of each image file or volume to make, such as 100G");
DEFINE_string(raid, "linear", "LEVEL: linear, 0, 1, 5 or 6");
DEFINE_string(bind, "", "DIRECTORY on a mount, whose new files are to lie on this AG");
DEFINE_string(key, "", "FILE with the cluster key, if it is not where mkmds puts it");
DEFINE_string(devices, "", "GLOB,... of the other AGs' devices, if no server runs");
DEFINE_bool(force, false, "overwrite a filesystem that is not in use");

namespace sanfs::tools {
namespace {

class NewAg {
 public:
  NewAg(HostLoop& loop, World& world, Arguments paths, Joining joining)
      : loop_(loop), world_(world), paths_(std::move(paths)), joining_(joining), devices_(world) {}

  // `mds` is a metadata device or a server's address.
  Result<AgDescription> add_to(const std::string& mds) {
    std::error_code ignored;
    if (!mds.contains('/') && !std::filesystem::exists(mds, ignored)) {
      const auto server = connect(mds, ClusterKey::load_any(FLAGS_key));
      if (server) return add_online(**server);
      return fail(server.error().code, "{} is no file, so it was taken for a server: {}", mds,
                  server.error().text());
    }
    auto device = TRY(mds::MetadataDevice::open(
        world_, TRY(world_.devices.open(mds, Access::kWrite)), Access::kWrite));
    const Label label = device->label();
    const auto owner = TRY(find_live_owner(loop_, device->sound_half(), label));
    if (!owner) {
      TRY(check(label.filesystem, TRY(read_ags(*device, label))));
      device.reset();
      return add_offline(mds, label);
    }
    if (owner->address.get().empty()) return fail(EBUSY, "{} is in use by another sanfs tool", mds);
    const uint64_t fingerprint = TRY(read_master(*device, label)).key_fingerprint;
    const std::vector keys{TRY(ClusterKey::load_matching(FLAGS_key, fingerprint))};
    return add_online(*TRY(connect(owner->address.get(), keys)));
  }

  Status bind(AgNumber ag) {
    binding_.set_sets_ags(true);
    binding_.add_ags(raw(ag));
    const auto bound = binder_->call(binding_);
    if (bound) return {};
    return fail(bound.error().code, "cannot bind {}: {}", FLAGS_bind, bound.error().text());
  }

 private:
  Status check_binding(const UniqueId& filesystem) {
    binder_ = TRY(connect(TRY(mount_of(FLAGS_bind)).server, ClusterKey::load_any(FLAGS_key)));
    binding_.set_inode(raw(TRY(inode_at(FLAGS_bind))));
    if (id_from_wire(TRY(binder_->call(wire::GetStatus())).filesystem()) == filesystem) return {};
    return fail(EINVAL, "{} is on another filesystem", FLAGS_bind);
  }

  Result<std::unique_ptr<Caller>> connect(std::string_view address,
                                          const Result<std::vector<ClusterKey>>& keys) {
    const auto addresses = TRY(Address::parse_list(address));
    return find_server(loop_, secure_dialers(loop_, addresses, TRY(keys)));
  }

  Status check(const UniqueId& filesystem, std::vector<AgDescription> ags) {
    if (!FLAGS_bind.empty()) TRY(check_binding(filesystem));
    return devices_.check(
        paths_, {FLAGS_size, mds::kSmallestMemberBytes, FLAGS_force, filesystem, std::move(ags)});
  }

  Result<AgDescription> label(const UniqueId& filesystem, AgNumber number) {
    auto ag =
        mds::label_members(TRY(devices_.prepare()), filesystem, number, world_.random, joining_);
    devices_.close();
    return ag;
  }

  Result<AgDescription> add_online(Caller& server) {
    const auto begun = TRY(server.call(wire::BeginAg()));
    const UniqueId filesystem = id_from_wire(begun.filesystem());
    std::vector<AgDescription> ags;
    for (const wire::Ag& ag : begun.existing()) ags.push_back(from_wire(ag));
    TRY(check(filesystem, std::move(ags)));

    AgDescription ag = TRY(label(filesystem, AgNumber{begun.number()}));
    wire::LoadAg request;
    to_wire(ag, request.mutable_ag());
    const auto loaded = server.call(request);
    // After any other failure, the AG may be in the list.
    if (!loaded && loaded.error().code == ENODEV) {
      return fail(ENODEV, "the server {}", loaded.error().text());
    }
    devices_.keep();
    TRY(loaded);
    return ag;
  }

  Result<std::vector<AgDescription>> read_ags(BlockDevice& device, const Label& label) {
    const auto store =
        TRY(mds::Store::open(loop_, device, label, Access::kRead, mds::Store::kDefaultCachePages));
    mds::Transaction transaction = TRY(store->begin());
    std::vector<AgDescription> ags;
    for (const AgEntry& entry : TRY(mds::AgList(transaction).entries())) {
      ags.push_back(mds::description_of(entry));
    }
    return ags;
  }

  Result<AgDescription> add_offline(const std::string& mds, const Label& own) {
    const auto filesystem =
        TRY(mds::Filesystem::open(world_, TRY(world_.devices.open(mds, Access::kWrite)), {}));
    auto added = [&]() -> Result<AgDescription> {
      AgDescription ag = TRY(label(own.filesystem, TRY(filesystem->ags().reserve_number())));
      const Status loaded = filesystem->ags().add(ag);
      if (filesystem->ags().all().contains(ag.number)) devices_.keep();
      TRY(loaded);
      return ag;
    }();
    TRY(filesystem->close());
    return added;
  }

  HostLoop& loop_;
  World& world_;
  Arguments paths_;
  Joining joining_;
  std::unique_ptr<Caller> binder_;
  wire::SetLayout binding_;
  NewDevices devices_;
};

Result<int> add_ag(const Arguments& arguments) {
  const Arguments paths(arguments.begin() + 1, arguments.end());
  const Joining joining = TRY(parse_joining(FLAGS_raid));
  TRY(check_joining(joining, paths.size()));
  std::vector<std::string> patterns = split_list(FLAGS_devices);
  for (const std::string& path : paths) {
    if (std::ranges::contains(patterns, srp::is_volume_address(path), srp::is_volume_address))
      patterns.push_back(path);
  }
  return run_in_real_world(
      {patterns, FLAGS_key, Role::kAdmin}, [&](HostLoop& loop, World& world) -> Result<int> {
        NewAg made(loop, world, paths, joining);
        const AgDescription ag = TRY(made.add_to(arguments[0]));
        const Geometry geometry(ag);
        fmt::print("Added AG {}: {} on {}{}.\n", raw(ag.number),
                   format_size(geometry.data_blocks() * kBlockBytes),
                   count_of(paths.size(), "device"),
                   joining == Joining::kLinear ? "" : fmt::format(", as {}", name_of(joining)));
        if (geometry.is_protected()) {
          fmt::print("Each row is {}+{}, and it can do without any {}.\n", geometry.row_blocks(),
                     geometry.tolerance(), count_of(geometry.tolerance(), "device"));
        }
        if (!FLAGS_bind.empty()) TRY(made.bind(ag.number));
        return 0;
      });
}

}  // namespace
}  // namespace sanfs::tools

int main(int argc, char** argv) {
  const sanfs::Command command{
      .name = "addag",
      .synopsis = "MDS DEVICE... [--size SIZE] [--raid linear|0|1|5|6] [--key FILE] [OPTIONS]",
      .description =
          "Joins the DEVICEs into a new allocation group, end to end or as a RAID set. MDS is the\n"
          "metadata device, whether or not a server runs on it, or a server's HOST[:PORT].\n\n"
          "example: addag /dev/sdb /dev/sdc",
      .flags_file = __FILE__,
      .fewest_arguments = 2,
      .most_arguments = SIZE_MAX};
  return sanfs::run_command(command, argc, argv, sanfs::tools::add_ag);
}
