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

Status apply_change(Operation& operation, const wire::Log::Change& change) {
  operation.now = from_wire(change.time());
  if (change.has_create()) return run_rules(operation, change.create(), mds::create);
  if (change.has_remove()) return run_rules(operation, change.remove(), mds::remove);
  if (change.has_rename()) return run_rules(operation, change.rename(), mds::rename);
  if (!change.has_set_attributes()) return {};
  return run_rules(operation, change.set_attributes(), set_attributes);
}

}  // namespace

Status apply_log(Call& call, const wire::Log& log) {
  TRY(Operation::replay(call, [&](Operation& operation) -> Status {
    for (const wire::Log::Change& change : log.changes()) TRY(apply_change(operation, change));
    return {};
  }));
  call.applied = log.last_number();
  for (const wire::Log::Change& change : log.changes()) {
    if (change.has_release()) call.services.leases.release(call.client, change.release());
    if ((change.has_create() || change.has_rename()) && call.credits > 0) {
      --call.credits;
      --call.store().credits;
    }
  }
  return {};
}

Result<wire::GetCredits::Reply> serve(Call& call, const wire::GetCredits& request) {
  wire::GetCredits::Reply reply;
  TRY(transact(call.store(), [&](Transaction& transaction) -> Status {
    const uint64_t room = TRY(spare_metadata_blocks(transaction)) * kCreditsPerBlock;
    reply.set_count(std::min({request.count(), kMostCreditsPerRequest, room / kCreditShare}));
    reply.set_first(raw(TRY(DirectoryTree(transaction).take_numbers(reply.count()))));
    return {};
  }));
  call.credits += reply.count();
  call.store().credits += reply.count();
  return reply;
}

}  // namespace sanfs::mds
