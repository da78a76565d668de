#include "mds/ops/operation.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {

Result<wire::Punch::Reply> serve(Call& call, const wire::Punch& request) {
  bool done = false;
  const auto step = [&](Operation& operation, const auto& /*request*/, auto& /*reply*/) -> Status {
    Inode file = TRY(operation.leased_file(InodeNumber{request.inode()}, kWritingAll));
    TRY(require_room_to_commit(operation.transaction));
    Allocator allocator(operation.transaction, call.ags());
    size_t budget = Unfinished::kStepBudget;
    done = TRY(
        Layout(operation.transaction, file).free(from_wire(request.range()), allocator, budget));
    operation.report(file);
    return operation.tree.save(file);
  };
  while (!done) TRY(Operation::run(call, request, step));
  return wire::Punch::Reply();
}

}  // namespace sanfs::mds
