#include <absl/strings/numbers.h>
#include <fmt/ranges.h>

#include "ag-tools/admin/commands.h"
#include "ag-tools/admin/mounts.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {

namespace {

Result<uint32_t> parse_count(std::string_view option, const std::string& text, uint32_t least,
                             uint32_t most) {
  uint32_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= least && count <= most) return count;
  return fail(EINVAL, "{} takes {} to {}, not '{}'", option, least, most, text);
}

Result<wire::SetLayout> parse_layout(const LayoutOptions& options) {
  constexpr uint64_t kStepBytes = Striping::kUnitStepBlocks * kBlockBytes;
  wire::SetLayout request;
  if (options.stripe_count)
    request.set_columns(
        TRY(parse_count("--stripe-count", *options.stripe_count, 0, Striping::kMostColumns)));
  if (options.replicas)
    request.set_replicas(
        TRY(parse_count("--replicas", *options.replicas, 1, Striping::kMostReplicas)));
  if (options.stripe_unit) {
    const uint64_t bytes = TRY(parse_size(*options.stripe_unit));
    if (bytes == 0 || bytes % kStepBytes != 0 || bytes > kGiB)
      return fail(EINVAL, "--stripe-unit takes a multiple of {}, up to 1 GiB, not '{}'",
                  format_size(kStepBytes), *options.stripe_unit);
    request.set_unit_blocks(bytes / kBlockBytes);
  }
  request.set_sets_ags(options.ags.has_value());
  if (options.ags && *options.ags != "all") {
    for (const std::string& ag : split_list(*options.ags)) request.add_ags(raw(TRY(parse_ag(ag))));
    if (request.ags().empty() || std::cmp_greater(request.ags_size(), Striping::kMostListedAgs))
      return fail(EINVAL, "--ags takes 'all', or the numbers of 1 to {} AGs",
                  Striping::kMostListedAgs);
  }
  if (request.ByteSizeLong() == 0)
    return fail(EINVAL, "pass --stripe-count, --stripe-unit, --replicas or --ags");
  return request;
}

}  // namespace

Result<Report> set_layout(Caller& server, const std::string& path, const LayoutOptions& options) {
  wire::SetLayout request = TRY(parse_layout(options));
  request.set_inode(raw(TRY(inode_at(path))));
  const bool lacks_copies = TRY(server.call(request)).lacks_copies();
  return Report{
      {"done", fmt::format("Set the layout of {}.{}", path,
                           lacks_copies ? " Run `sanfs scrub` to make its new replicas." : "")},
      {"lacks_copies", lacks_copies}};
}

Result<Report> ask_layout(Caller& server, const std::string& path) {
  const uint64_t inode = raw(TRY(inode_at(path)));
  Report report{{"path", path}, {"inode", inode}};
  Report extents = Report::array();
  wire::Inspect request;
  request.set_inode(inode);
  while (request.from() != LayoutRange::all().end.value) {
    const auto reply = TRY(server.call(request));
    report["size_bytes"] = reply.attributes().size();
    report["unit_bytes"] = reply.layout().unit_blocks() * kBlockBytes;
    const Striping striping = from_wire(reply.layout());
    report["columns"] = striping.columns;
    report["replicas"] = striping.replicas;
    report["ags"] = reply.layout().ags();
    report["is_directory"] = S_ISDIR(reply.attributes().mode());
    for (const wire::Extent& sent : reply.layout().extents()) {
      const Extent extent = from_wire(sent);
      extents.push_back({{"replica", Striping::column_of(extent.range.begin) / striping.columns},
                         {"column", Striping::column_of(extent.range.begin) % striping.columns},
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
  const bool is_directory = report["is_directory"] == true;
  fmt::print(
      "{}: inode {}, {} striped over {} in units of {}, {}, on {}\n",
      printable(text_of(report["path"])), number_of(report["inode"]),
      is_directory ? "new files are" : format_size(report["size_bytes"]) + ",",
      report["columns"] == 0 ? "a column for each AG" : count_of(report["columns"], "column"),
      format_size(report["unit_bytes"]), count_of(report["replicas"], "replica"),
      report["ags"].empty()
          ? "any AG"
          : fmt::format("AGs {}", fmt::join(report["ags"].get<std::vector<uint32_t>>(), ",")));
  if (is_directory) return;
  constexpr std::array kColumns{"replica", "column", "column_block", "blocks", "ag", "ag_block"};
  for (const char* name : kColumns) fmt::print("{:>14}", name);
  for (const Report& extent : report["extents"]) {
    fmt::print("\n");
    for (const char* name : kColumns) fmt::print("{:>14}", number_of(extent[name]));
    if (extent["unwritten"] == true) fmt::print("  unwritten");
  }
  fmt::print("\n");
}

}  // namespace sanfs::tools
