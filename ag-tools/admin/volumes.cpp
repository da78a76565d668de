#include "ag-tools/admin/volumes.h"

#include "ag-tools/admin/progress_meter.h"
#include "ag-tools/new_devices.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"
#include "mds/space/members.h"

namespace sanfs::tools {
namespace {

void print_problem(const Report& item) {
  if (!text_of(item["problem"]).empty())
    fmt::print("  offline: {}\n", printable(text_of(item["problem"])));
}

void print_list(const Report& report) {
  for (const Report& member : report["group"])
    fmt::print("member of its group: {}\n", printable(text_of(member)));
  for (const Report& volume : report["volumes"]) {
    fmt::print("volume {}: {}, LUN {}, {}; moved {} by RDMA and {} over TCP\n",
               printable(text_of(volume["name"])), format_size(volume["bytes"]),
               number_of(volume["lun"]), count_of(volume["initiators"], "initiator"),
               format_size(volume["rdma_bytes"]), format_size(volume["tcp_bytes"]));
    for (const Report& guid : volume["grants"]) fmt::print("  granted to {}\n", text_of(guid));
    if (volume["spread_over"] != 0) {
      fmt::print("  spread over {}, with {} here{}\n", count_of(volume["spread_over"], "member"),
                 format_size(volume["held_bytes"]),
                 volume["is_moving"] == true
                     ? "; if its move has stopped, run `sanfs volume group add` again"
                     : "");
    }
    if (!text_of(volume["flash"]).empty())
      fmt::print("  flash: {}\n", printable(text_of(volume["flash"])));
    if (volume["lost_bytes"] != 0)
      fmt::print("  {} was lost with its flash, and gives errors until it is written\n",
                 format_size(volume["lost_bytes"]));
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

}  // namespace

Result<Report> VolumeTool::list(const Address& target) {
  const auto reply = TRY(targets_.ask(target, wire::ListVolumes()));
  Report report{
      {"volumes", Report::array()}, {"disks", Report::array()}, {"group", Report::array()}};
  for (const auto& member : reply.group().members()) report["group"].push_back(member.address());
  for (const auto& volume : reply.volumes()) {
    Report grants = Report::array();
    for (const uint64_t guid : volume.grants()) grants.push_back(srp::format_guid(guid));
    report["volumes"].push_back(
        {{"name", volume.name()},
         {"lun", volume.lun()},
         {"bytes", volume.blocks() * kBlockBytes},
         {"held_bytes", volume.held_blocks() * kBlockBytes},
         {"lost_bytes", volume.lost_blocks() * kBlockBytes},
         {"spread_over", volume.spread().members_size()},
         {"is_moving", volume.has_spread() && !volume.spread().is_settled()},
         {"flash", volume.flash().path()},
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

void VolumeTool::print(const Report& report) {
  if (report.contains("done")) return print_done(report);
  report.contains("volumes") ? print_list(report) : print_stats(report);
}

Result<srp::VolumeAddress> VolumeTool::find(const std::string& text) {
  return TRY(targets_.locate(TRY(srp::VolumeAddress::parse(text)))).address;
}

// The label is written from here, so only those who can write a disk can give it to the target.
Status VolumeTool::give_device(const Address& target, const std::string& path,
                               absl::FunctionRef<Status(const wire::AddDisk&)> offer) {
  if (srp::is_volume_address(path))
    return fail(EINVAL, "{} is a volume, and not a disk of this host", path);
  const auto pool = TRY(targets_.ask(target, wire::ListVolumes()));
  NewDevices::Rules rules{options_.size, mds::kSmallestMemberBytes, options_.force,
                          id_from_wire(pool.pool())};
  for (const auto& disk : pool.disks())
    rules.own_ags.push_back({kPoolDisk, {{id_from_wire(disk.device())}}});
  for (const auto& volume : pool.volumes())
    rules.own_ags.push_back({kPoolDisk, {{id_from_wire(volume.flash().device())}}});
  NewDevices devices(world_);
  TRY(devices.check({path}, rules));
  const MemberDescription disk =
      TRY(mds::label_members(TRY(devices.prepare()), rules.own_filesystem, kPoolDisk,
                             world_.random))
          .members.front();
  devices.close();

  wire::AddDisk request;
  request.set_path(disk.path);
  to_wire(disk.device, request.mutable_device());
  request.set_blocks(disk.blocks);
  Status taken = offer(request);
  if (!taken && taken.error().code == ENODEV)
    return fail(ENODEV, "the target {}; run this on its host", taken.error().text());
  // After any other failure, the target may have it.
  if (taken || taken.error().code != EINVAL) devices.keep();
  return taken;
}

Result<Report> VolumeTool::add_disk(const Address& target, const std::string& path) {
  Report report;
  TRY(give_device(target, path, [&](const wire::AddDisk& disk) -> Status {
    const uint64_t bytes = TRY(targets_.ask(target, disk)).free_blocks() * kBlockBytes;
    report = {
        {"done", fmt::format("Added {}, with {} for volumes.", disk.path(), format_size(bytes))},
        {"free_bytes", bytes}};
    return {};
  }));
  return report;
}

Result<Report> VolumeTool::resize(const srp::VolumeAddress& address, bool is_new) {
  if (options_.size.empty())
    return fail(EINVAL, "pass --size, with the size that the volume is to have");
  const uint64_t blocks = blocks_for(TRY(parse_size(options_.size)));
  if (is_new) {
    TRY(options_.is_spread ? targets_.create_spread(address, blocks, world_.random)
                           : targets_.create(address, blocks));
  } else {
    wire::GrowVolume request;
    request.set_name(address.volume);
    request.set_blocks(blocks);
    TRY(targets_.ask(address.target, request));
  }
  return Report{
      {"done", fmt::format("{} has {}.", address.text(), format_size(blocks * kBlockBytes))}};
}

Result<Report> VolumeTool::set_grant(const srp::VolumeAddress& address, const std::string& guid,
                                     bool is_granted) {
  wire::SetGrant request;
  request.set_name(address.volume);
  request.set_guid(TRY(srp::parse_guid(guid)));
  request.set_is_granted(is_granted);
  TRY(targets_.ask(address.target, request));
  return Report{{"done", fmt::format("{} {} use {}.", srp::format_guid(request.guid()),
                                     is_granted ? "can" : "can no longer", address.text())}};
}

Result<Report> VolumeTool::add_member(const Address& member, const Address& joiner) {
  ProgressMeter meter(world_.loop, "moving");
  const auto show = [&](uint64_t done_bytes, uint64_t total_bytes) {
    meter.show(done_bytes, total_bytes);
    return Status();
  };
  const uint64_t bytes =
      TRY(targets_.add(member, joiner, {TRY(parse_rate(options_.rate)), show})) * kBlockBytes;
  return Report{{"done", fmt::format("{} is in the group. Moved {} to it.", joiner.text(),
                                     format_size(bytes))},
                {"moved_bytes", bytes}};
}

Result<Report> VolumeTool::run(Words words) {
  const auto is = [&](std::string_view name, size_t count) {
    return words.size() == 1 + count && words[0] == name;
  };
  if (is("list", 1)) return list(TRY(srp::parse_target(words[1])));
  if (is("add-disk", 2)) return add_disk(TRY(srp::parse_target(words[1])), words[2]);
  if (is("create", 1)) return resize(TRY(srp::VolumeAddress::parse(words[1])), true);
  if (is("grow", 1)) return resize(TRY(find(words[1])), false);
  if (is("grant", 2) || is("revoke", 2))
    return set_grant(TRY(find(words[1])), words[2], is("grant", 2));
  if (is("stats", 1)) return stats(TRY(find(words[1])));
  if (is("tier", 3) && words[1] == "attach") return attach(TRY(find(words[2])), words[3]);
  if (is("tier", 2) && words[1] == "flush") return flush(TRY(find(words[2])));
  if (is("tier", 2) && words[1] == "detach") return detach(TRY(find(words[2])));
  if (is("tier", 2) || is("tier", 3))
    return fail(EINVAL,
                "`sanfs volume tier` takes attach, flush or detach, and their arguments; see "
                "`sanfs volume --help`");
  if (is("group", 3) && words[1] == "add")
    return add_member(TRY(srp::parse_target(words[2])), TRY(srp::parse_target(words[3])));
  if (is("remove", 1)) {
    TRY(targets_.remove(TRY(srp::VolumeAddress::parse(words[1])), options_.force));
    return Report{{"done", fmt::format("Removed {}.", words[1])}};
  }
  return fail(EINVAL,
              "`sanfs volume` takes list, add-disk, create, grow, remove, grant, revoke, tier, "
              "stats or group, and their arguments; see `sanfs volume --help`");
}

}  // namespace sanfs::tools
