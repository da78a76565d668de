#include "mds/ops/operation.h"
#include "mds/space/grants.h"
#include "mds/tree/layout.h"

namespace sanfs::mds {
namespace {

bool lies_within(const Extent& extent, const Inode& file) {
  const uint32_t column = Striping::column_of(extent.range.begin);
  return column < file.striping.all_columns() && !extent.range.empty() &&
         extent.range.end <= file.striping.within(column, file.attributes.size).end;
}

// The new extents replace their blocks in every replica, and ought to have a copy for each.
Status clear_replaced(Operation& operation, Inode& file, const wire::Commit::File& changes) {
  Allocator allocator(operation.transaction, operation.call.ags());
  RangeMap<LayoutBlock> replaced;
  uint64_t copied_blocks = 0;
  for (const wire::Extent& sent : changes.extents()) {
    const Extent extent = from_wire(sent);
    if (!lies_within(extent, file)) return fail(EINVAL);
    if (extent.unwritten || file.striping.replicas == 1) continue;
    replaced.assign(file.striping.in_replica(extent.range, 0));
    copied_blocks += extent.range.length();
  }
  for (const auto& piece : replaced.find())
    TRY(Layout(operation.transaction, file).clear_all_copies(piece.range, allocator));
  if (copied_blocks < replaced.total_length() * file.striping.replicas)
    TRY(operation.transaction.edit_master())->copies = Copies::kLacking;
  return {};
}

Status commit_file(Operation& operation, const wire::Commit::File& changes) {
  Inode file = TRY(operation.leased_file(InodeNumber{changes.inode()}, {.writing = true}));
  Progress progress = from_wire(changes.progress());
  progress.new_blocks = 0;  // They are counted as they are mapped.
  if (progress.size > kLargestFileBytes) return fail(EINVAL);
  if (progress.size > file.attributes.size) {
    TRY(operation.call.services.filesystem.require_trimmed(file.number()));
  }
  file.attributes.include(progress);

  Allocator allocator(operation.transaction, operation.call.ags());
  Layout layout(operation.transaction, file);
  if (changes.has_head()) {
    if (changes.head().size() > std::min(kInlineBytes, file.attributes.size)) return fail(EINVAL);
    TRY(operation.require_room());
    layout.set_head(changes.head());
  }
  TRY(clear_replaced(operation, file, changes));
  for (const wire::Extent& sent : changes.extents()) {
    const Extent extent = from_wire(sent);
    TRY(operation.require_room_to_commit());
    if (extent.unwritten) {
      TRY(layout.mark_written(extent));
    } else {
      const AgExtent owned = allocator.owned_by(extent.space());
      if (owned.length > 0) TRY(Grants(operation.transaction).remove(operation.call.client, owned));
      TRY(layout.map(extent, allocator));
    }
  }
  if (!changes.extents().empty()) TRY(operation.note_writer(file.number()));
  operation.report(file);
  return operation.tree.save(file);
}

}  // namespace

Status commit(Operation& operation, const wire::Commit& request, wire::Commit::Reply& /*reply*/) {
  for (const wire::Commit::File& file : request.files()) TRY(commit_file(operation, file));
  return {};
}

Result<wire::Commit::Reply> serve(Call& call, const wire::Commit& request) {
  auto reply = Operation::run(call, request, commit);
  if (reply && request.durable()) TRY(call.sync());
  return reply;
}

}  // namespace sanfs::mds
