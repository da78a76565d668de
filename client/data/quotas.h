#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <set>

#include "client/data/uplink.h"
#include "common/format/accounts.h"

namespace sanfs::client {

// This client's allowances. All that it makes by itself is paid for first, out of one for each
// owner that has a limit, so the server never has to refuse a log or a commit.
class Quotas {
 public:
  explicit Quotas(Uplink& server) : server_(server) {}

  bool is_exempt = false;  // For a tool that only moves and mends.

  void learn(const wire::QuotasChanged& notice);
  [[nodiscard]] bool is_limited(const Account& account) const {
    return !is_exempt && limited_.contains(account);
  }
  [[nodiscard]] bool is_limited(const Owners& owners) const;
  // When it changes, what was paid for and has not been written must be paid for again.
  [[nodiscard]] uint64_t round() const { return round_; }

  // Takes nothing unless there is enough for each.
  bool try_pay(const Owners& owners, Amount amount);
  // Afterwards that succeeds, until the caller next waits.
  Status provide(const Owners& owners, Amount amount);

  // Stops spending them, runs `commit`, and unless that fails gives them back.
  void return_all(absl::FunctionRef<Status()> commit);
  void reclaim(wire::Reclaim& notice) const;
  // After an eviction.
  void forget();

 private:
  bool is_short(const Owners& owners, Amount amount);

  Uplink& server_;
  std::set<Account> limited_;
  std::map<Account, Amount> held_;  // As the server counts them.
  std::map<Account, Amount> unspent_;
  uint64_t round_ = 0;
  Mutex returning_;
};

}  // namespace sanfs::client
