#include "common/protocol/convert.h"
#include "mds/ops/shortage.h"
#include "mds/tree/ledger.h"

namespace sanfs::mds {
namespace {

// A client gets more than it needs: up to this much, and up to this part of what is left.
constexpr Amount kAhead{256 * kMiB / kBlockBytes, 4096};
constexpr uint64_t kShareOfRest = 8;
// What it has spent counts twice, so past this and that part of the rest it is asked to return it.
constexpr Amount kMuchOut{8 * kAhead.blocks, 8 * kAhead.files};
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

Result<wire::GetAllowance::Reply> grant_allowances(Call& call, const wire::GetAllowance& request) {
  const Amount needed = from_wire(request.needed());
  Transaction transaction = TRY(call.store().begin());
  std::map<Account, Amount> shares;
  for (const wire::Account& sent : request.accounts()) {
    const Account account = from_wire(sent);
    const Amount rest = TRY(require_quota(call, transaction, account, needed)) - needed;
    shares[account] = {rest.blocks / kShareOfRest, rest.files / kShareOfRest};
  }
  wire::GetAllowance::Reply reply;
  bool has_much = false;
  for (const auto& [account, share] : shares) {
    const Amount ahead{needed.blocks > 0 ? std::min(share.blocks, kAhead.blocks) : 0,
                       needed.files > 0 ? std::min(share.files, kAhead.files) : 0};
    wire::Allowance& granted = *reply.add_granted();
    to_wire(account, granted.mutable_account());
    to_wire(needed + ahead, granted.mutable_amount());
    const Amount held = call.services.allowances.give(call.client, account, needed + ahead);
    const Amount most{std::max(share.blocks, kMuchOut.blocks),
                      std::max(share.files, kMuchOut.files)};
    has_much = has_much || !most.covers(held);
  }
  if (has_much) call.peer.outbox.notify(wire::RecallSpace());
  return reply;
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
  for (const wire::Account& account : request.accounts())
    call.services.allowances.await_calm(from_wire(account));
  return within_quotas(call, [&] { return grant_allowances(call, request); });
}

Result<wire::ReturnAllowances::Reply> serve(Call& call, const wire::ReturnAllowances& request) {
  const Transaction after_its_log = TRY(call.store().begin());
  for (const wire::Allowance& allowance : request.allowances())
    call.services.allowances.take_back(call.client, from_wire(allowance.account()),
                                       from_wire(allowance.amount()));
  return wire::ReturnAllowances::Reply();
}

}  // namespace sanfs::mds
