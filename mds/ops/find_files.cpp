#include "mds/ops/operation.h"
#include "mds/tree/layout.h"

namespace sanfs::mds {
namespace {

// A page ends after this many inodes, or once this many extents have been looked at.
constexpr size_t kInodesPerPage = 512;
constexpr size_t kExtentsPerPage = 16384;

// Returns how many extents it has.
Result<size_t> describe_file(Transaction& transaction, const AgTable& ags, Inode& file,
                             const wire::FindFiles& request, wire::FindFiles::File& out) {
  size_t count = 0;
  RangeMap<LayoutBlock> at_risk;
  std::vector<LayoutRange> safe;
  TRY(Layout(transaction, file).for_each([&](const Extent& extent) {
    ++count;
    const AgNumber ag = extent.location.ag;
    const bool is_named = request.has_ag() && ag == AgNumber{request.ag()};
    if (is_named || !request.has_ag()) out.set_blocks(out.blocks() + extent.range.length());
    if (is_named && extent.unwritten) out.set_has_unwritten(true);
    if (extent.unwritten) return;
    const LayoutRange range = file.striping.in_replica(extent.range, 0);
    if (request.has_ag() ? is_named : !ags.is_online(ag)) {
      at_risk.assign(range);
    } else if (ags.is_online(ag) && file.striping.replicas > 1) {
      safe.push_back(range);
    }
  }));
  for (const LayoutRange range : safe) at_risk.erase(range);
  out.set_inode(raw(file.number()));
  out.set_lost_blocks(at_risk.total_length());
  if (!at_risk.empty() && request.wants_paths())
    out.set_path(DirectoryTree(transaction).path_of(file.number()));
  return count;
}

}  // namespace

Result<wire::FindFiles::Reply> serve(Call& call, const wire::FindFiles& request) {
  if (request.has_ag()) TRY(call.ags().find(AgNumber{request.ag()}));
  Transaction transaction = TRY(call.store().begin());
  DirectoryTree tree(transaction);
  wire::FindFiles::Reply reply;
  size_t extents = 0;
  for (const InodeNumber number :
       TRY(tree.numbers_from(InodeNumber{request.from()}, kInodesPerPage))) {
    reply.set_next(raw(number) + 1);
    Inode inode = TRY(tree.load(number));
    wire::FindFiles::File file;
    extents += TRY(describe_file(transaction, call.ags(), inode, request, file));
    if (file.blocks() > 0) *reply.add_files() = std::move(file);
    if (extents > kExtentsPerPage) break;
  }
  return reply;
}

Result<wire::GetPath::Reply> serve(Call& call, const wire::GetPath& request) {
  Transaction transaction = TRY(call.store().begin());
  wire::GetPath::Reply reply;
  reply.set_path(DirectoryTree(transaction).path_of(InodeNumber{request.inode()}));
  return reply;
}

}  // namespace sanfs::mds
