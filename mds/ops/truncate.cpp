#include "mds/ops/operation.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {

Status truncate(Operation& operation, const wire::Truncate& request,
                wire::Truncate::Reply& /*reply*/) {
  Inode file = TRY(operation.leased_file(InodeNumber{request.inode()}, kWritingAll));
  if (request.size() > file.attributes.size) return fail(EINVAL);
  file.attributes.size = request.size();
  file.attributes.modified = file.attributes.changed = operation.now;
  Unfinished unfinished(operation.transaction);
  TRY(unfinished.add_truncated(file.number()));
  size_t budget = Unfinished::kStepBudget;
  TRY(unfinished.trim_to_size(file, operation.call.ags(), budget));
  operation.tree.changed.push_back(file.number());
  operation.report(file);
  return {};
}

Result<wire::Truncate::Reply> serve(Call& call, const wire::Truncate& request) {
  auto reply = TRY(Operation::run(call, request, mds::truncate));
  // Only the first transaction has a Step.
  const bool took_more = call.services.filesystem.finish_trimming(InodeNumber{request.inode()});
  // The client may now write over the rest of the last block, which a crash must not show as the
  // file's old contents.
  if (took_more || request.size() % kBlockBytes != 0) TRY(call.sync());
  return reply;
}

}  // namespace sanfs::mds
