#include "mds/ops/operation.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {

Result<wire::Punch::Reply> serve(Call& call, const wire::Punch& request) {
  bool done = false;
  const auto step = [&](Operation& operation, const auto& /*request*/, auto& /*reply*/) -> Status {
    Inode file = TRY(operation.leased_file(InodeNumber{request.inode()}, kWritingAll));
    TRY(operation.require_room_to_commit());
    Allocator allocator(operation.transaction, call.ags());
    size_t budget = Unfinished::kStepBudget;
    done = TRY(Layout(operation.transaction, file)
                   .free(from_wire(request.range()), allocator, budget,
                         std::max(request.granule_blocks(), 1U)));
    operation.report(file);
    return operation.tree.save(file);
  };
  Result<wire::Punch::Reply> reply;
  while (reply && !done) reply = Operation::run(call, request, step);
  TRY(call.sync());  // It has no Step, since it can take many.
  return reply;
}

}  // namespace sanfs::mds
