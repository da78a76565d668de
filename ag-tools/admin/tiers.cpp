#include "ag-tools/admin/progress_meter.h"
#include "ag-tools/admin/volumes.h"
#include "common/base/text.h"

namespace sanfs::tools {

Result<Report> VolumeTool::attach(const srp::VolumeAddress& address, const std::string& path) {
  wire::AttachTiers request;
  request.set_name(address.volume);
  request.set_memory_bytes(TRY(parse_size(options_.memory)));
  if (stats(address))
    return fail(EEXIST, "{} has tiers already; detach them first", address.volume);
  TRY(give_device(address.target, path, [&](const wire::AddDisk& flash) -> Status {
    *request.mutable_flash() = flash;
    TRY(targets_.ask(address.target, request));
    return {};
  }));
  return Report{
      {"done", fmt::format("{} has {} of flash and {} of memory in front of it.", address.text(),
                           format_size(request.flash().blocks() * kBlockBytes),
                           format_size(request.memory_bytes()))}};
}

// Writers may go on, so it ends when what was dirty at its start must have gone.
Status VolumeTool::write_back(const srp::VolumeAddress& address) {
  ProgressMeter meter(world_.loop, "writing back");
  wire::GetTierStats request;
  request.set_name(address.volume);
  const auto first = TRY(targets_.ask(address.target, request));
  request.set_writes_back(true);
  for (auto now = first; now.dirty() > 0 && now.retired() < first.accepted();) {
    now = TRY(targets_.ask(address.target, request));
    meter.show(std::min(now.written_back() - first.written_back(), first.dirty()) * kBlockBytes,
               first.dirty() * kBlockBytes);
  }
  return {};
}

Result<Report> VolumeTool::flush(const srp::VolumeAddress& address) {
  TRY(write_back(address));
  return Report{
      {"done", fmt::format("The disks of {} have all that was written to it.", address.text())}};
}

Result<Report> VolumeTool::detach(const srp::VolumeAddress& address) {
  std::ignore = write_back(address);  // The target tries what is left once more, while I/O waits.
  wire::DetachTiers request;
  request.set_name(address.volume);
  request.set_force(options_.force);
  TRY(targets_.ask(address.target, request));
  return Report{{"done", fmt::format("{} has no tiers now.", address.text())}};
}

Result<Report> VolumeTool::stats(const srp::VolumeAddress& address) {
  wire::GetTierStats request;
  request.set_name(address.volume);
  const auto stats = TRY(targets_.ask(address.target, request));
  const auto tier = [](uint64_t bytes, uint64_t hits) {
    return Report{{"bytes", bytes}, {"read_bytes", hits * kBlockBytes}};
  };
  return Report{{"memory", tier(stats.memory_bytes(), stats.memory_hits())},
                {"read_cache", tier(stats.read_cache() * kBlockBytes, stats.read_cache_hits())},
                {"write_cache", tier(stats.write_cache() * kBlockBytes, stats.write_cache_hits())},
                {"disks", tier(stats.disks() * kBlockBytes, stats.disk_reads())},
                {"promoted_bytes", stats.promotions() * kBlockBytes},
                {"written_bytes", stats.writes() * kBlockBytes},
                {"dirty_bytes", stats.dirty() * kBlockBytes},
                {"written_back_bytes", stats.written_back() * kBlockBytes},
                {"problem", stats.problem()}};
}

void VolumeTool::print_stats(const Report& report) {
  constexpr std::array kTiers{"memory", "read_cache", "write_cache", "disks"};
  uint64_t read_bytes = 0;
  for (const char* name : kTiers) read_bytes += number_of(report[name]["read_bytes"]);
  fmt::print("{:12}{:>12}{:>12}{:>8}\n", "", "size", "read", "share");
  for (const char* name : kTiers) {
    const uint64_t own = number_of(report[name]["read_bytes"]);
    fmt::print("{:12}{:>12}{:>12}{:>7}%\n", name, format_size(report[name]["bytes"]),
               format_size(own), own * 100 / std::max<uint64_t>(read_bytes, 1));
  }
  fmt::print("{} promoted; {} written, {} written back, {} dirty\n",
             format_size(report["promoted_bytes"]), format_size(report["written_bytes"]),
             format_size(report["written_back_bytes"]), format_size(report["dirty_bytes"]));
  if (!text_of(report["problem"]).empty()) {
    fmt::print("The flash has FAILED: {}\nTo do without it: sanfs volume tier detach\n",
               printable(text_of(report["problem"])));
  }
}

}  // namespace sanfs::tools
