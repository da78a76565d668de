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
  wire::GetUsage question;
  question.set_counts_deleted(true);
  const auto usage = TRY(server.call(question));
  const auto status = TRY(server.call(wire::GetStatus()));
  uint64_t offline_blocks = 0;
  for (const wire::GetStatus::AgStatus& ag : status.ags())
    offline_blocks += ag.problem().empty() ? 0 : ag.free_blocks();
  const uint64_t used_blocks = usage.total_blocks() - usage.free_blocks();
  const uint64_t other_blocks =
      std::min(used_blocks, usage.reserved_blocks() + usage.deleted_blocks() + offline_blocks);
  Report report{{"data", space(usage.total_blocks(), usage.free_blocks())},
                {"file_bytes", (used_blocks - other_blocks) * kBlockBytes},
                {"reserved_bytes", usage.reserved_blocks() * kBlockBytes},
                {"deleted_bytes", usage.deleted_blocks() * kBlockBytes},
                {"deleted_files", usage.deleted_files()},
                {"offline_bytes", offline_blocks * kBlockBytes},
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
  const auto explain = [&](const char* part, const std::string& what) {
    fmt::print("{:>22}  {}\n", format_size(report[part]), what);
  };
  fmt::print("\nThe used space of the AGs:\n");
  explain("file_bytes", "the data of files; there are " + count_of(report["inodes"], "inode"));
  explain("reserved_bytes", "reserved by clients, for what they are writing");
  explain("deleted_bytes", fmt::format("awaiting deletion: {} still open or being freed",
                                       count_of(report["deleted_files"], "file")));
  if (report["offline_bytes"] != 0) explain("offline_bytes", "free, but on AGs that are offline");
}

}  // namespace sanfs::tools
