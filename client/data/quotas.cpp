#include "client/data/quotas.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

void describe(const std::map<Account, Amount>& allowances,
              google::protobuf::RepeatedPtrField<wire::Allowance>& out) {
  for (const auto& [account, amount] : allowances) {
    wire::Allowance& allowance = *out.Add();
    to_wire(account, allowance.mutable_account());
    to_wire(amount, allowance.mutable_amount());
  }
}

}  // namespace

void Quotas::learn(const wire::QuotasChanged& notice) {
  limited_.clear();
  for (const wire::Account& account : notice.limited()) limited_.insert(from_wire(account));
}

bool Quotas::is_limited(const Owners& owners) const {
  return !limited_.empty() &&
         std::ranges::any_of(owners.accounts(), [&](const Account& it) { return is_limited(it); });
}

std::optional<Account> Quotas::first_short(const Owners& owners, Amount amount) {
  for (const Account& account : limited_.empty() ? Accounts() : owners.accounts()) {
    if (is_limited(account) && !unspent_[account].covers(amount)) return account;
  }
  return std::nullopt;
}

bool Quotas::try_pay(const Owners& owners, Amount amount) {
  if (limited_.empty()) return true;
  if (first_short(owners, amount)) return false;
  for (const Account& account : owners.accounts()) {
    if (is_limited(account)) unspent_[account] = unspent_[account] - amount;
  }
  return true;
}

// Asking for one may have the others recalled, which leaves more room for them too.
Status Quotas::provide(const Owners& owners, Amount amount) {
  while (const std::optional<Account> account = first_short(owners, amount)) {
    wire::GetAllowance request;
    to_wire(*account, request.mutable_needed()->mutable_account());
    to_wire(amount, request.mutable_needed()->mutable_amount());
    const Amount granted = from_wire(TRY(server_.call(request)).granted());
    held_[*account] = held_[*account] + granted;
    unspent_[*account] = unspent_[*account] + granted;
  }
  return {};
}

void Quotas::return_all(absl::FunctionRef<Status()> commit) {
  const std::scoped_lock lock(returning_);
  const std::map<Account, Amount> returned = held_;
  unspent_.clear();
  const uint64_t round = ++round_;
  if (!commit() || returned.empty() || round != round_) return;
  wire::ReturnAllowances request;
  describe(returned, *request.mutable_allowances());
  if (!server_.call(request)) return;
  for (const auto& [account, amount] : returned) {
    if ((held_[account] = held_[account] - amount) == Amount()) held_.erase(account);
  }
}

void Quotas::reclaim(wire::Reclaim& notice) const { describe(held_, *notice.mutable_allowances()); }

void Quotas::forget() {
  held_.clear();
  unspent_.clear();
  ++round_;
}

}  // namespace sanfs::client
