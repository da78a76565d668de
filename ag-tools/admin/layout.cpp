#include "ag-tools/admin/commands.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {

Result<Report> ask_layout(Caller& server, const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return fail_system(errno, "cannot find " + path);
  if (!S_ISREG(status.st_mode)) return fail(EINVAL, "{} is not a regular file", path);
  Report report{{"path", path}, {"inode", status.st_ino}};
  Report extents = Report::array();
  wire::Inspect request;
  request.set_inode(status.st_ino);
  while (request.from() != LayoutRange::all().end.value) {
    const auto reply = TRY(server.call(request));
    report["size_bytes"] = reply.attributes().size();
    report["unit_bytes"] = reply.layout().unit_blocks() * kBlockBytes;
    report["columns"] = reply.layout().columns();
    for (const wire::Extent& sent : reply.layout().extents()) {
      const Extent extent = from_wire(sent);
      extents.push_back({{"column", Striping::column_of(extent.range.begin)},
                         {"column_block", Striping::index_in_column(extent.range.begin)},
                         {"blocks", extent.range.length()},
                         {"ag", raw(extent.location.ag)},
                         {"ag_block", extent.location.block.value},
                         {"unwritten", extent.unwritten}});
    }
    request.set_from(reply.layout().until());
  }
  report["extents"] = std::move(extents);
  return report;
}

void print_layout(const Report& report) {
  fmt::print("{}: inode {}, {}, striped over {} in units of {}\n",
             printable(text_of(report["path"])), number_of(report["inode"]),
             format_size(report["size_bytes"]), count_of(report["columns"], "column"),
             format_size(report["unit_bytes"]));
  constexpr std::array kColumns{"column", "column_block", "blocks", "ag", "ag_block"};
  for (const char* name : kColumns) fmt::print("{:>14}", name);
  for (const Report& extent : report["extents"]) {
    fmt::print("\n");
    for (const char* name : kColumns) fmt::print("{:>14}", number_of(extent[name]));
    if (extent["unwritten"] == true) fmt::print("  unwritten");
  }
  fmt::print("\n");
}

}  // namespace sanfs::tools
