#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

// A client gets more than it needs: up to this much, and up to this part of what is left.
constexpr Amount kAhead{256 * kMiB / kBlockBytes, 4096};
constexpr uint64_t kShareOfRest = 8;
// What it has spent counts twice, so past this it is asked to return it.
constexpr Amount kMostOut{8 * kAhead.blocks, 8 * kAhead.files};
// For a holder that is away to come back, or be evicted.
constexpr Duration kPatienceWithHolders = 30s;
constexpr Duration kPauseBetweenRecalls = 20ms;

// The caller is asked too, for what it has just deleted.
void recall_allowances(Call& call, const Account& account) {
  Allowances& allowances = call.services.allowances;
  allowances.while_recalled(account, [&] {
    std::set<ClientId> asked{call.client};
    for (const ClientId id : allowances.holders_of(account)) {
      const Clients::Client* client = call.services.clients.find(id);
      if (client == nullptr || client->is_evicted) {
        allowances.forget(id);
      } else {
        asked.insert(id);
      }
    }
    recall_space(call, asked);
  });
}

}  // namespace

Result<Amount> require_quota(Call& call, Transaction& transaction, const Account& account,
                             Amount needed) {
  const AccountRecord record = TRY(Ledger(transaction).find(account));
  const Amount left = record.limit() - record.used() - call.services.allowances.out_for(account);
  if (left.covers(needed)) return left;
  call.exceeded = account;
  call.is_used_up = !(record.limit() - record.used()).covers(needed);
  return fail(EDQUOT);
}

Status QuotaRecalls::make_room(Call& call) {
  TRY(call.services.leases.wait_until_resumed(call.client));
  Loop& loop = call.services.world.loop;
  if (recalled.empty()) gives_up_at = loop.now() + kPatienceWithHolders;
  if (!recalled.insert(call.exceeded).second) {
    if (call.is_used_up || loop.now() > gives_up_at) return fail(EDQUOT);
    loop.sleep(kPauseBetweenRecalls);
  }
  recall_allowances(call, call.exceeded);
  return {};
}

Result<wire::GetAllowance::Reply> serve(Call& call, const wire::GetAllowance& request) {
  const Account account = from_wire(request.needed().account());
  const Amount needed = from_wire(request.needed().amount());
  Allowances& allowances = call.services.allowances;
  TRY(call.services.leases.wait_until_resumed(call.client));
  allowances.await_calm(account);
  return within_quotas(call, [&]() -> Result<wire::GetAllowance::Reply> {
    Transaction transaction = TRY(call.store().begin());
    const Amount rest = TRY(require_quota(call, transaction, account, needed)) - needed;
    const Amount granted =
        needed + Amount{needed.blocks > 0 ? std::min(rest.blocks / kShareOfRest, kAhead.blocks) : 0,
                        needed.files > 0 ? std::min(rest.files / kShareOfRest, kAhead.files) : 0};
    if (!kMostOut.covers(allowances.give(call.client, account, granted)))
      call.peer.outbox.notify(wire::RecallSpace());
    wire::GetAllowance::Reply reply;
    to_wire(granted, reply.mutable_granted());
    return reply;
  });
}

Result<wire::ReturnAllowances::Reply> serve(Call& call, const wire::ReturnAllowances& request) {
  const Transaction after_its_log = TRY(call.store().begin());
  for (const wire::Allowance& allowance : request.allowances())
    call.services.allowances.take_back(call.client, from_wire(allowance.account()),
                                       from_wire(allowance.amount()));
  return wire::ReturnAllowances::Reply();
}

}  // namespace sanfs::mds
