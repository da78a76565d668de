#include "mds/ops/operation.h"
#include "mds/space/grants.h"
#include "mds/tree/layout.h"

namespace sanfs::mds {
namespace {

bool lies_within(const Extent& extent, const Inode& file) {
  const uint32_t column = Striping::column_of(extent.range.begin);
  return column < file.striping.columns && !extent.range.empty() &&
         extent.range.end <= file.striping.within(column, file.attributes.size).end;
}

Status commit_file(Operation& operation, const wire::Commit::File& changes) {
  Inode file = TRY(operation.leased_file(InodeNumber{changes.inode()}, Lease::kExclusive));
  Attributes& attributes = file.attributes;
  if (changes.size() < attributes.size || changes.size() > kLargestFileBytes) return fail(EINVAL);
  attributes.size = changes.size();
  if (changes.has_modified()) attributes.modified = from_wire(changes.modified());
  attributes.changed = std::max(attributes.changed, from_wire(changes.changed()));

  Allocator allocator(operation.transaction, operation.call.ags());
  for (const wire::Extent& sent : changes.extents()) {
    const Extent extent = from_wire(sent);
    if (!lies_within(extent, file)) return fail(EINVAL);
    TRY(Grants(operation.transaction).remove(operation.call.client, extent.space()));
    TRY(Layout(operation.transaction, file).map(extent, allocator));
  }
  operation.report(file);
  return operation.tree.save(file);
}

Status commit(Operation& operation, const wire::Commit& request, wire::Commit::Reply& /*reply*/) {
  for (const wire::Commit::File& file : request.files()) TRY(commit_file(operation, file));
  return {};
}

}  // namespace

Result<wire::Commit::Reply> serve(Call& call, const wire::Commit& request) {
  auto reply = Operation::run(call, request, commit);
  if (reply && request.durable()) TRY(call.store().sync());
  return reply;
}

}  // namespace sanfs::mds
