// Clients hold space and parts of quotas that they may not need. A request that is short of either
// has them given back, and is refused only if it is still short.
#pragma once

#include "mds/ops/call.h"

namespace sanfs::mds {

// Returns when all the space that can be had from these clients, or from all, is free.
void recall_space(Call& call, const std::optional<std::set<ClientId>>& clients = {});

// Runs `attempt`, and if space is short, once more after the clients have given back what they can.
template <class Attempt>
auto with_all_free_space(Call& call, Attempt attempt) {
  auto outcome = attempt();
  if (outcome || outcome.error().code != ENOSPC) return outcome;
  recall_space(call);
  return attempt();
}

// What one request has tried, to make room within its quotas.
struct QuotaRecalls {
  // Fails if that is of no more use.
  Status make_room(Call& call);

  std::set<Account> recalled;
  Instant gives_up_at;
};

// Runs `attempt` until it is within its quotas, or is sure not to be.
template <class Attempt>
auto within_quotas(Call& call, Attempt attempt) -> decltype(attempt()) {
  TRY(call.services.leases.wait_until_resumed(call.client));  // Then all allowances are known.
  for (QuotaRecalls recalls;;) {
    auto outcome = attempt();
    if (outcome || outcome.error().code != EDQUOT) return outcome;
    TRY(recalls.make_room(call));
  }
}

// What the account has left for those who hold no allowance, or EDQUOT if that is not enough.
Result<Amount> require_quota(Call& call, Transaction& transaction, const Account& account,
                             Amount needed);

}  // namespace sanfs::mds
