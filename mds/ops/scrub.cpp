#include "common/protocol/convert.h"
#include "mds/ops/call.h"

namespace sanfs::mds {

Result<wire::BeginScrub::Reply> serve(Call& call, const wire::BeginScrub& /*request*/) {
  return transact(call.store(), [](Transaction& transaction) -> Result<wire::BeginScrub::Reply> {
    MasterSuperblock& master = *TRY(transaction.edit_master());
    // A copy may have been lost behind the bookmark.
    if (master.copies == Copies::kLacking) {
      master.copies = Copies::kScrubbing;
      master.scrubbed = {};
    }
    wire::BeginScrub::Reply reply;
    to_wire(master.scrubbed, reply.mutable_from());
    return reply;
  });
}

Result<wire::NoteScrubbed::Reply> serve(Call& call, const wire::NoteScrubbed& request) {
  TRY(transact(call.store(), [&](Transaction& transaction) -> Status {
    MasterSuperblock& master = *TRY(transaction.edit_master());
    master.scrubbed = from_wire(request.until());
    if (request.lacks_copies()) master.copies = Copies::kLacking;
    if (!request.has_until() && master.copies == Copies::kScrubbing)
      master.copies = Copies::kComplete;
    return {};
  }));
  TRY(call.store().sync());
  return wire::NoteScrubbed::Reply();
}

}  // namespace sanfs::mds
