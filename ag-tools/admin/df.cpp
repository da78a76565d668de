#include "ag-tools/admin/commands.h"
#include "common/base/text.h"

namespace sanfs::tools {
namespace {

Report space(uint64_t total_blocks, uint64_t free_blocks) {
  return {{"total_bytes", total_blocks * kBlockBytes},
          {"used_bytes", (total_blocks - free_blocks) * kBlockBytes},
          {"free_bytes", free_blocks * kBlockBytes}};
}

void print_row(std::string_view name, const Report& row) {
  fmt::print("{:10}{:>12}{:>12}{:>12}\n", name, format_size(row["total_bytes"]),
             format_size(row["used_bytes"]), format_size(row["free_bytes"]));
}

}  // namespace

Result<Report> ask_df(Caller& server) {
  const auto usage = TRY(server.call(wire::GetUsage()));
  const auto status = TRY(server.call(wire::GetStatus()));
  Report report{{"data", space(usage.total_blocks(), usage.free_blocks())},
                {"reserved_bytes", usage.reserved_blocks() * kBlockBytes},
                {"metadata", space(usage.metadata_total_blocks(), usage.metadata_free_blocks())},
                {"inodes", usage.inodes()},
                {"ags", Report::array()}};
  for (const wire::GetStatus::AgStatus& ag : status.ags()) {
    Report row{{"number", ag.ag().number()}};
    row.update(space(ag.total_blocks(), ag.problem().empty() ? ag.free_blocks() : 0));
    report["ags"].push_back(row);
  }
  return report;
}

void print_df(const Report& report) {
  fmt::print("{:10}{:>12}{:>12}{:>12}\n", "", "size", "used", "free");
  for (const Report& ag : report["ags"])
    print_row(fmt::format("AG {}", number_of(ag["number"])), ag);
  print_row("all AGs", report["data"]);
  print_row("metadata", report["metadata"]);
  fmt::print("{}; clients hold {} of the used space in reserve\n",
             count_of(report["inodes"], "inode"), format_size(report["reserved_bytes"]));
}

}  // namespace sanfs::tools
