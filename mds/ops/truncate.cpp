#include "mds/ops/operation.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {

Result<wire::Truncate::Reply> serve(Call& call, const wire::Truncate& request) {
  const InodeNumber number{request.inode()};
  Filesystem& filesystem = call.services.filesystem;
  bool trimmed = false;
  const auto cut = [&](Operation& operation, const auto& /*request*/, auto& /*reply*/) -> Status {
    Inode file = TRY(operation.leased_file(number, kWritingAll));
    if (request.size() > file.attributes.size) return fail(EINVAL);
    file.attributes.size = request.size();
    file.attributes.modified = file.attributes.changed = operation.now;
    Unfinished unfinished(operation.transaction);
    TRY(unfinished.add(number));
    size_t budget = Unfinished::kStepBudget;
    trimmed = TRY(unfinished.trim_to_size(file, call.ags(), budget));
    operation.report(file);
    return {};
  };
  auto reply = TRY(Operation::run(call, request, cut));
  if (!trimmed || !filesystem.require_trimmed(number)) filesystem.finish_trimming(number);
  // The client may now write over the rest of the last block, which a crash must not show as the
  // file's old contents.
  if (request.size() % kBlockBytes != 0) TRY(call.store().sync());
  return reply;
}

}  // namespace sanfs::mds
