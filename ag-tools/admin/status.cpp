#include "ag-tools/admin/commands.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {

Result<Report> ask_status(Caller& server) {
  const auto status = TRY(server.call(wire::GetStatus()));
  Report report{{"name", status.name()},
                {"id", id_from_wire(status.filesystem()).text()},
                {"requests", status.requests()},
                {"ags", Report::array()},
                {"clients", describe_clients(status)}};
  for (const wire::GetStatus::AgStatus& ag : status.ags()) {
    Report devices = Report::array();
    for (const MemberDescription& member : from_wire(ag.ag()).members) {
      devices.push_back({{"id", member.device.text()}, {"path", member.path}});
    }
    report["ags"].push_back({{"number", ag.ag().number()},
                             {"online", ag.problem().empty()},
                             {"problem", ag.problem()},
                             {"devices", devices}});
  }
  return report;
}

void print_status(const Report& report) {
  fmt::print("filesystem {} ({}): {}, {}\n", printable(text_of(report["name"])),
             text_of(report["id"]), count_of(report["ags"].size(), "AG"),
             count_of(report["clients"].size(), "client"));
  for (const Report& ag : report["ags"]) {
    std::string line =
        ag["online"].get<bool>() ? "online on" : "OFFLINE, as " + text_of(ag["problem"]) + ":";
    for (const Report& device : ag["devices"]) line += fmt::format(" {}", text_of(device["path"]));
    fmt::print("AG {}: {}\n", number_of(ag["number"]), printable(line));
  }
  print_clients(report);
}

}  // namespace sanfs::tools
