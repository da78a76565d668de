#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

// No one request takes more than this part of the spare metadata space.
constexpr uint64_t kCreditShare = 64;

template <class Request, class Rules>
Status run_rules(Operation& operation, const Request& request, Rules rules) {
  typename Request::Reply unsent;
  return rules(operation, request, unsent);
}

Status apply_change(Operation& operation, const wire::Change& change) {
  const Call& call = operation.call;
  operation.now = from_wire(change.time());
#define SANFS_APPLY(Name, field) \
  if (change.has_##field()) return run_rules(operation, change.field(), mds::field);
  SANFS_CHANGES(SANFS_APPLY)
#undef SANFS_APPLY
  if (change.has_acquire()) return operation.note_writer(InodeNumber{change.acquire().inode()});
  if (call.peer.is_replaying || !call.services.leases.ends_writing(call.client, change.release())) {
    return {};
  }
  return Roster(operation.transaction)
      .erase_writer(call.client, InodeNumber{change.release().inode()});
}

void release(const Call& call, const wire::Release& notice) {
  LeaseTable& leases = call.services.leases;
  if (!notice.masters().empty() && leases.takes_effect(call.client, notice))
    call.services.masters.take_back(
        leases.held_by(call.client, InodeNumber{notice.inode()})->writable, notice);
  leases.release(call.client, notice);
}

}  // namespace

Status apply_log(Call& call, const wire::Log& log) {
  wire::Receipt receipt;
  receipt.set_applied(log.last_number());
  TRY(Operation::replay(call, receipt, [&](Operation& operation) -> Status {
    for (const wire::Change& change : log.changes()) TRY(apply_change(operation, change));
    return {};
  }));
  if (call.peer.is_replaying) return {};  // What it has reclaimed is what is left after this.
  for (const wire::Change& change : log.changes()) {
    if (change.has_release()) release(call, change.release());
    if ((change.has_create() || change.has_rename()) && call.peer.credits > 0) {
      --call.peer.credits;
      --call.store().credits;
    }
  }
  return {};
}

Status take_again(Call& call, const wire::Step& step) {
  if (!call.peer.is_replaying) return fail(EPROTO, "a step came out of turn");
  TRY(Operation::replay(call, step.receipt(), [&](Operation& operation) {
    return apply_change(operation, step.change());
  }));
  call.peer.earlier_receipts[slot_of(step.receipt().call())] = step.receipt();
  return {};
}

Result<wire::GetCredits::Reply> serve(Call& call, const wire::GetCredits& request) {
  const uint64_t room = TRY(transact(call.store(), spare_metadata_blocks)) * kCreditsPerBlock;
  wire::GetCredits::Reply reply;
  reply.set_count(std::min({request.count(), kMostCreditsPerRequest, room / kCreditShare}));
  reply.set_first(raw(TRY(call.services.filesystem.take_numbers(reply.count()))));
  call.peer.credits += reply.count();
  call.store().credits += reply.count();
  return reply;
}

}  // namespace sanfs::mds
