#include "ag-tools/admin/commands.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {

Result<Report> ask_status(Caller& server) {
  const auto status = TRY(server.call(wire::GetStatus()));
  return Report{{"name", status.name()},
                {"id", id_from_wire(status.filesystem()).text()},
                {"requests", status.requests()},
                {"metadata", describe_metadata(status)},
                {"ags", describe_ags(status)},
                {"lacks_copies", status.lacks_copies()},
                {"clients", describe_clients(status)}};
}

void print_status(const Report& report) {
  fmt::print("filesystem {} ({}): {}, {}\n", printable(text_of(report["name"])),
             text_of(report["id"]), count_of(report["ags"].size(), "AG"),
             count_of(report["clients"].size(), "client"));
  print_ags(report);
  if (report["lacks_copies"] == true)
    fmt::print(
        "files: DEGRADED, as some have fewer replicas than they should\n  To mend them: sanfs "
        "scrub\n");
  print_clients(report);
}

void print_done(const Report& report) { fmt::print("{}\n", printable(text_of(report["done"]))); }

}  // namespace sanfs::tools
