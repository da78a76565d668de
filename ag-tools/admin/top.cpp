#include <ranges>

#include "ag-tools/admin/commands.h"
#include "common/base/text.h"

namespace sanfs::tools {
namespace {

constexpr size_t kMostRows = 15;

struct Rates {
  std::string name;
  double read_bytes = 0;
  double written_bytes = 0;
  double calls = 0;
  double waiting = 0;  // How many requests wait for a lease, on average.

  void add(const wire::Activity::Load& load, double seconds) {
    read_bytes += static_cast<double>(load.read_bytes()) / seconds;
    written_bytes += static_cast<double>(load.written_bytes()) / seconds;
    calls += static_cast<double>(load.calls()) / seconds;
    waiting += static_cast<double>(load.waited_us()) / 1e6 / seconds;
  }
};

// Those that wait come first, and then the busiest.
Report ranking(const std::map<uint64_t, Rates>& all, const char* id, const char* name) {
  std::vector<std::pair<uint64_t, Rates>> rows(all.begin(), all.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) {
    const Rates& rates = row.second;
    return std::tuple(std::lround(10 * rates.waiting), rates.read_bytes + rates.written_bytes,
                      rates.calls);
  });
  Report report = Report::array();
  for (const auto& [number, rates] : rows) {
    report.push_back({{id, number},
                      {name, rates.name},
                      {"read_bytes_per_second", std::llround(rates.read_bytes)},
                      {"written_bytes_per_second", std::llround(rates.written_bytes)},
                      {"calls_per_second", std::llround(rates.calls)},
                      {"waiting", rates.waiting}});
  }
  return report;
}

void print_ranking(const Report& rows, const char* title,
                   absl::FunctionRef<std::string(const Report&)> name) {
  fmt::print("{:>12}{:>12}{:>10}{:>9}  {}\n", "read/s", "written/s", "calls/s", "waiting", title);
  for (const Report& row : rows | std::views::take(kMostRows)) {
    fmt::print("{:>12}{:>12}{:>10}{:>9.2f}  {}\n", format_size(row["read_bytes_per_second"]),
               format_size(row["written_bytes_per_second"]), number_of(row["calls_per_second"]),
               row["waiting"].get<double>(), printable(name(row)));
  }
}

}  // namespace

Result<Report> ask_activity(Caller& server, Duration since_last) {
  const auto reply = TRY(server.call(wire::GetActivity()));
  std::map<uint64_t, Rates> clients;
  std::map<uint64_t, Rates> files;
  for (const wire::GetActivity::Client& client : reply.clients()) {
    const wire::Activity& activity = client.activity();
    const Duration interval = activity.interval_us() > 0
                                  ? 1us * static_cast<int64_t>(activity.interval_us())
                                  : since_last;
    const double seconds = std::chrono::duration<double>(interval).count();
    Rates& own = clients[client.presence().client()];
    own.name = client.presence().host();
    own.add(activity.total(), seconds);
    for (const wire::Activity::Load& file : activity.files()) {
      files[file.inode()].name = file.path();
      files[file.inode()].add(file, seconds);
    }
  }
  return Report{{"clients", ranking(clients, "id", "host")},
                {"files", ranking(files, "inode", "path")}};
}

void print_activity(const Report& report) {
  print_ranking(report["clients"], "client", [](const Report& row) {
    return fmt::format("{} on {}", number_of(row["id"]), text_of(row["host"]));
  });
  fmt::print("\n");
  print_ranking(report["files"], "file", [](const Report& row) { return text_of(row["path"]); });
}

}  // namespace sanfs::tools
