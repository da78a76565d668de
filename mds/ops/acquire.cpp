#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

Status acquire(Operation& operation, const wire::Acquire& request,
               wire::Acquire::Reply& /*reply*/) {
  const Portion portion = from_wire(request.portion());
  Limit limit = request.has_portion() ? Limit::to_use(portion) : kReading;
  limit.is_weak = request.is_weak();
  const Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, limit));
  if (request.has_portion() && !inode.attributes.is_file()) return fail(EINVAL);
  if (request.has_portion() && operation.call.services.leases.is_blocked(inode.number())) {
    return fail(EAGAIN);
  }
  operation.grant(inode, nullptr, portion);
  return portion.writing ? operation.note_writer(request) : Status();
}

}  // namespace

Result<wire::Acquire::Reply> serve(Call& call, const wire::Acquire& request) {
  while (true) {
    auto reply = Operation::run(call, request, acquire);
    if (reply || reply.error().code != EAGAIN) return reply;
    // Out of the inode's queue, so that its name and attributes can still be used.
    TRY(call.services.leases.wait_until_unblocked(call.client, InodeNumber{request.inode()}));
  }
}

}  // namespace sanfs::mds
