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
  for (const wire::Extent& sent : changes.extents()) {
    const Extent extent = from_wire(sent);
    if (!lies_within(extent, file)) return fail(EINVAL);
    TRY(operation.require_room_to_commit());
    if (extent.unwritten) {
      TRY(layout.mark_written(extent));
    } else {
      TRY(Grants(operation.transaction).remove(operation.call.client, extent.space()));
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
