#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <set>

#include "common/format/accounts.h"
#include "common/io/sync.h"

namespace sanfs::mds {

// The parts of quotas that clients have been given to use without asking.
//
// One counts in full until its client returns it, even once it has been spent and the ledger counts
// it too. So what is used and what is out never add up to less than the truth, and when they reach
// a limit the clients are asked to commit and return theirs. They are kept in memory only, and
// reclaimed after a restart.
class Allowances {
 public:
  [[nodiscard]] Amount out_for(const Account& account) const;
  [[nodiscard]] std::set<ClientId> holders_of(const Account& account) const;

  // Returns all that the client then holds of it.
  Amount give(ClientId client, const Account& account, Amount amount);
  void take_back(ClientId client, const Account& account, Amount amount);
  void forget(ClientId client);

  // While one request recalls an account's, no other may ask for more.
  void await_calm(const Account& account) {
    calmed_.wait([&] { return !recalled_.contains(account); });
  }
  void while_recalled(const Account& account, absl::FunctionRef<void()> recall);

 private:
  std::map<Account, std::map<ClientId, Amount>> out_;
  std::set<Account> recalled_;
  Condition calmed_;
};

}  // namespace sanfs::mds
