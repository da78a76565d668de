#include <absl/strings/numbers.h>

#include "ag-tools/admin/commands.h"
#include "ag-tools/move/find_files.h"
#include "common/ag/geometry.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {
namespace {

constexpr uint64_t kWarningPercent = 80;

const char* state_of(const MemberDescription& member) {
  if (member.is_missing) return "missing";
  if (member.state == MemberState::kSound) return "sound";
  return member.state == MemberState::kStale ? "stale" : "rebuilding";
}

std::string advice_for(const AgDescription& ag, const std::string& name, size_t index) {
  const MemberDescription& member = ag.members[index];
  if (member.is_in_use()) {
    return fmt::format("Member {1} is being rebuilt. If that has stopped: sanfs ag replace {0} {1}",
                       name, index);
  }
  return fmt::format(
      "To mend it: sanfs ag replace {} {} NEW_DEVICE, or without NEW_DEVICE once {} is back", name,
      index, member.path);
}

Report describe_set(const wire::GetStatus::AgStatus& status, const std::string& name) {
  const AgDescription ag = from_wire(status.ag());
  Report devices = Report::array();
  Report advice = Report::array();
  for (size_t index = 0; index < ag.members.size(); ++index) {
    const MemberDescription& member = ag.members[index];
    const auto problem = status.member_problems().find(index);
    devices.push_back(
        {{"id", member.device.text()},
         {"path", member.path},
         {"state", state_of(member)},
         {"problem", problem == status.member_problems().end() ? "" : problem->second}});
    if (!member.is_readable() && !ag.is_offline) advice.push_back(advice_for(ag, name, index));
  }
  const bool is_degraded = !advice.empty();
  if (ag.is_offline) {
    advice.push_back("If its devices can be brought back, do that and restart sanfs-mds.");
    advice.push_back(fmt::format(
        "If not, `sanfs ag hurt {0}` lists the files that are lost. `sanfs ag drain {0}` "
        "and then `sanfs scrub` restore the replicas of the others.",
        name));
  }
  if (ag.is_draining)
    advice.push_back(
        fmt::format("To finish the drain: sanfs ag drain {0}, and then sanfs ag remove {0}", name));
  return {{"online", !ag.is_offline},
          {"degraded", is_degraded},
          {"draining", ag.is_draining},
          {"problem", status.problem()},
          {"raid", name_of(ag.joining)},
          {"total_bytes", status.total_blocks() * kBlockBytes},
          {"free_bytes", ag.is_offline ? 0 : status.free_blocks() * kBlockBytes},
          {"devices", devices},
          {"advice", advice}};
}

void print_set(const std::string& title, const Report& set) {
  std::string state = set["degraded"] == true ? "DEGRADED" : "online";
  if (set["online"] == false) state = "OFFLINE, as " + text_of(set["problem"]);
  if (set["draining"] == true) state += ", draining";
  fmt::print("{}: {}; {}, {} of {} free\n", title, printable(state), text_of(set["raid"]),
             format_size(set["free_bytes"]), format_size(set["total_bytes"]));
  for (size_t index = 0; const Report& device : set["devices"]) {
    std::string line = text_of(device["path"]);
    if (device["state"] != "sound") line += ": " + text_of(device["state"]);
    if (!text_of(device["problem"]).empty()) line += ", as " + text_of(device["problem"]);
    fmt::print("  {:2} {}\n", index++, printable(line));
  }
  for (const Report& advice : set["advice"]) fmt::print("  {}\n", printable(text_of(advice)));
}

}  // namespace

Result<AgNumber> parse_ag(std::string_view text) {
  uint32_t number = 0;
  if (absl::SimpleAtoi(absl::string_view(text.data(), text.size()), &number) && number < kMostAgs)
    return AgNumber{number};
  return fail(EINVAL, "'{}' is not the number of an AG; `sanfs ag list` shows them", text);
}

Report describe_ags(const wire::GetStatus::Reply& status) {
  Report ags = Report::array();
  for (const wire::GetStatus::AgStatus& ag : status.ags()) {
    ags.push_back({{"number", ag.ag().number()}});
    ags.back().update(describe_set(ag, std::to_string(ag.ag().number())));
  }
  return ags;
}

Report describe_metadata(const wire::GetStatus::Reply& status) {
  const wire::GetStatus::AgStatus& metadata = status.metadata();
  Report report = describe_set(metadata, "meta");
  report["raid"] = metadata.ag().members_size() > 1 ? "mirrored" : "not mirrored";
  report["growth_limit_bytes"] = status.metadata_growth_blocks() * kBlockBytes;
  const uint64_t used_percent =
      100 - (100 * metadata.free_blocks() / std::max<uint64_t>(metadata.total_blocks(), 1));
  report["nearly_full"] = used_percent >= kWarningPercent;
  if (used_percent >= kWarningPercent) {
    report["advice"].push_back(
        fmt::format("WARNING: it is {}% full. Make it larger, up to {}, and run: sanfs grow",
                    used_percent, format_size(report["growth_limit_bytes"])));
  }
  return report;
}

Result<Report> ask_ags(Caller& server) {
  const auto status = TRY(server.call(wire::GetStatus()));
  return Report{{"metadata", describe_metadata(status)}, {"ags", describe_ags(status)}};
}

void print_ags(const Report& report) {
  print_set("metadata", report["metadata"]);
  for (const Report& ag : report["ags"])
    print_set(fmt::format("AG {}", number_of(ag["number"])), ag);
}

Result<Report> ask_free_space(Caller& server, AgNumber ag) {
  wire::GetFreeSpace request;
  request.set_ag(raw(ag));
  const auto free = TRY(server.call(request));
  Report report;
  for (const Report& listed : describe_ags(TRY(server.call(wire::GetStatus())))) {
    if (listed["number"] == raw(ag)) report = listed;
  }
  if (report.is_null()) return fail(ENOENT, "there is no AG {}", raw(ag));
  report["free_extents"] = Report::array();
  for (uint64_t least = kBlockBytes; const wire::GetFreeSpace::Class& sizes : free.classes()) {
    report["free_extents"].push_back({{"least_bytes", least},
                                      {"extents", sizes.extents()},
                                      {"bytes", sizes.blocks() * kBlockBytes}});
    least *= 2;
  }
  return report;
}

void print_free_space(const Report& report) {
  constexpr uint64_t kWidth = 40;
  print_set(fmt::format("AG {}", number_of(report["number"])), report);
  uint64_t most = 1;
  for (const Report& sizes : report["free_extents"])
    most = std::max(most, number_of(sizes["bytes"]));
  fmt::print("\n{:>10}{:>10}{:>12}\n", "from", "extents", "free");
  for (const Report& sizes : report["free_extents"]) {
    fmt::print("{:>10}{:>10}{:>12}  {}\n", format_size(sizes["least_bytes"]),
               number_of(sizes["extents"]), format_size(sizes["bytes"]),
               std::string(divide_up(number_of(sizes["bytes"]) * kWidth, most), '#'));
  }
}

Result<Report> ask_hurt_files(Caller& server, std::optional<AgNumber> ag) {
  Report files = Report::array();
  wire::FindFiles search;
  search.set_wants_paths(true);
  if (ag) search.set_ag(raw(*ag));
  TRY(find_files(server, search, [&](const FoundFiles& page) {
    for (const wire::FindFiles::File& file : page) {
      if (file.lost_blocks() == 0) continue;
      files.push_back({{"path", file.path()},
                       {"inode", file.inode()},
                       {"lost_bytes", file.lost_blocks() * kBlockBytes}});
    }
    return Status();
  }));
  return Report{{"files", std::move(files)}};
}

void print_hurt_files(const Report& report) {
  for (const Report& file : report["files"]) fmt::print("{}\n", printable(text_of(file["path"])));
}

Result<Report> cancel_drain(Caller& server, AgNumber ag) {
  wire::SetDraining request;
  request.set_ag(raw(ag));
  TRY(server.call(request));
  return Report{{"done", fmt::format("AG {} takes new data again.", raw(ag))}};
}

Result<Report> remove_ag(Caller& server, AgNumber ag) {
  wire::RemoveAg request;
  request.set_ag(raw(ag));
  TRY(server.call(request));
  return Report{{"done", fmt::format("Removed AG {}. Its devices are free.", raw(ag))}};
}

Result<Report> grow_metadata(Caller& server) {
  const auto grown = TRY(server.call(wire::GrowMetadata()));
  const std::string size = format_size(grown.new_blocks() * kBlockBytes);
  if (grown.new_blocks() == grown.old_blocks()) {
    const uint64_t limit = TRY(server.call(wire::GetStatus())).metadata_growth_blocks();
    return fail(ENOSPC, "the metadata device stays at {}; {}", size,
                limit == grown.new_blocks() ? "it can grow no further"
                                            : "first make it larger, and its mirror too");
  }
  return Report{{"done", fmt::format("The metadata device has grown to {}.", size)},
                {"bytes", grown.new_blocks() * kBlockBytes}};
}

}  // namespace sanfs::tools
