#include "ag-tools/admin/volumes.h"

#include "ag-tools/new_devices.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"
#include "mds/space/members.h"

namespace sanfs::tools {
namespace {

Result<Report> list(World& /*world*/, Caller& target) {
  const auto reply = TRY(target.call(wire::ListVolumes()));
  Report report{{"volumes", Report::array()}, {"disks", Report::array()}};
  for (const auto& volume : reply.volumes()) {
    Report grants = Report::array();
    for (const uint64_t guid : volume.grants()) grants.push_back(srp::format_guid(guid));
    report["volumes"].push_back({{"name", volume.name()},
                                 {"lun", volume.lun()},
                                 {"bytes", volume.blocks() * kBlockBytes},
                                 {"grants", grants},
                                 {"initiators", volume.initiators()},
                                 {"rdma_bytes", volume.rdma_bytes()},
                                 {"tcp_bytes", volume.tcp_bytes()},
                                 {"problem", volume.problem()}});
  }
  for (const auto& disk : reply.disks()) {
    report["disks"].push_back({{"path", disk.path()},
                               {"bytes", disk.blocks() * kBlockBytes},
                               {"free_bytes", disk.free_blocks() * kBlockBytes},
                               {"problem", disk.problem()}});
  }
  return report;
}

void print_problem(const Report& item) {
  if (!text_of(item["problem"]).empty())
    fmt::print("  offline: {}\n", printable(text_of(item["problem"])));
}

void print_list(const Report& report) {
  for (const Report& volume : report["volumes"]) {
    fmt::print("volume {}: {}, LUN {}, {}; moved {} by RDMA and {} over TCP\n",
               printable(text_of(volume["name"])), format_size(volume["bytes"]),
               number_of(volume["lun"]), count_of(volume["initiators"], "initiator"),
               format_size(volume["rdma_bytes"]), format_size(volume["tcp_bytes"]));
    for (const Report& guid : volume["grants"]) fmt::print("  granted to {}\n", text_of(guid));
    print_problem(volume);
  }
  for (const Report& disk : report["disks"]) {
    fmt::print("disk {}: {}, {} free\n", printable(text_of(disk["path"])),
               format_size(disk["bytes"]), format_size(disk["free_bytes"]));
    print_problem(disk);
  }
  if (report["disks"].empty())
    fmt::print("It has no disks; add one with `sanfs volume add-disk`.\n");
}


// The label is written from here, so only those who can write a disk can give it to the target.
Result<Report> add_disk(World& world, Caller& target, const std::string& path,
                        NewDevices::Rules rules) {
  if (srp::is_volume_address(path))
    return fail(EINVAL, "{} is a volume, and not a disk of this host", path);
  const auto pool = TRY(target.call(wire::ListVolumes()));
  rules.own_filesystem = id_from_wire(pool.pool());
  for (const auto& disk : pool.disks())
    rules.own_ags.push_back({kPoolDisk, {{id_from_wire(disk.device())}}});
  NewDevices devices(world);
  TRY(devices.check({path}, rules));
  const MemberDescription disk =
      TRY(mds::label_members(TRY(devices.prepare()), rules.own_filesystem, kPoolDisk, world.random))
          .members.front();
  devices.close();
  wire::AddDisk request;
  request.set_path(disk.path);
  to_wire(disk.device, request.mutable_device());
  request.set_blocks(disk.blocks);
  const auto added = target.call(request);
  // After any other failure, the disk may be in the pool.
  if (!added && added.error().code == ENODEV)
    return fail(ENODEV, "the target {}; run this on its host", added.error().text());
  devices.keep();
  const uint64_t bytes = TRY(added).free_blocks() * kBlockBytes;
  return Report{
      {"done", fmt::format("Added {}, with {} for volumes.", disk.path, format_size(bytes))},
      {"free_bytes", bytes}};
}

template <class Request>
VolumeCommand change(const srp::VolumeAddress& address, Request request, const std::string& done) {
  request.set_name(address.volume);
  const auto ask = [request, done](World& /*world*/, Caller& target) -> Result<Report> {
    TRY(target.call(request));
    return Report{{"done", done}};
  };
  return {address.target, ask, print_done};
}

template <class Request>
Result<VolumeCommand> change_size(const srp::VolumeAddress& address, const std::string& size) {
  if (size.empty()) return fail(EINVAL, "pass --size, with the size that the volume is to have");
  Request request;
  request.set_blocks(blocks_for(TRY(parse_size(size))));
  return change(
      address, request,
      fmt::format("{} has {}.", address.text(), format_size(request.blocks() * kBlockBytes)));
}

Result<Address> parse_target(std::string_view text) {
  if (srp::is_volume_address(text)) text.remove_prefix(srp::kScheme.size());
  if (text.ends_with('/')) text.remove_suffix(1);
  return Address::parse(text, srp::kDefaultTargetPort);
}

}  // namespace

Result<VolumeCommand> VolumeCommand::parse(std::span<const std::string> words,
                                           const std::string& size, bool force) {
  const auto is = [&](std::string_view name, size_t count) {
    return words.size() == 1 + count && words[0] == name;
  };
  const auto volume = [&] { return srp::VolumeAddress::parse(words[1]); };
  if (is("list", 1)) return VolumeCommand{TRY(parse_target(words[1])), list, print_list};
  if (is("add-disk", 2)) {
    const auto ask = [path = words[2], size, force](World& world, Caller& target) {
      return add_disk(world, target, path, {size, mds::kSmallestMemberBytes, force});
    };
    return VolumeCommand{TRY(parse_target(words[1])), ask, print_done};
  }
  if (is("create", 1)) return change_size<wire::CreateVolume>(TRY(volume()), size);
  if (is("grow", 1)) return change_size<wire::GrowVolume>(TRY(volume()), size);
  if (is("remove", 1)) {
    wire::RemoveVolume request;
    request.set_force(force);
    return change(TRY(volume()), request, fmt::format("Removed {}.", words[1]));
  }
  if (is("grant", 2) || is("revoke", 2)) {
    wire::SetGrant request;
    request.set_guid(TRY(srp::parse_guid(words[2])));
    request.set_is_granted(is("grant", 2));
    return change(TRY(volume()), request,
                  fmt::format("{} {} use {}.", srp::format_guid(request.guid()),
                              request.is_granted() ? "can" : "can no longer", words[1]));
  }
  return fail(EINVAL,
              "`sanfs volume` takes list, add-disk, create, grow, remove, grant or revoke, and "
              "their arguments; see --help");
}

}  // namespace sanfs::tools
