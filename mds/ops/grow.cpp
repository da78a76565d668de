#include "mds/ops/call.h"

namespace sanfs::mds {

Result<wire::GrowMetadata::Reply> serve(Call& call, const wire::GrowMetadata& /*request*/) {
  const auto [before, after] = TRY(call.services.filesystem.grow());
  wire::GrowMetadata::Reply reply;
  reply.set_old_blocks(before);
  reply.set_new_blocks(after);
  return reply;
}

}  // namespace sanfs::mds
