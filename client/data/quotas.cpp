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
  return std::ranges::any_of(owners.accounts(), [&](const Account& it) { return is_limited(it); });
}

bool Quotas::is_short(const Owners& owners, Amount amount) {
  return std::ranges::any_of(owners.accounts(), [&](const Account& account) {
    return is_limited(account) && !unspent_[account].covers(amount);
  });
}

bool Quotas::try_pay(const Owners& owners, Amount amount) {
  if (is_short(owners, amount)) return false;
  for (const Account& account : owners.accounts()) {
    if (is_limited(account)) unspent_[account] -= amount;
  }
  return true;
}

Status Quotas::provide(const Owners& owners, Amount amount) {
  while (is_short(owners, amount)) {
    wire::GetAllowance request;
    to_wire(amount, request.mutable_needed());
    for (const Account& account : owners.accounts()) {
      if (is_limited(account)) to_wire(account, request.add_accounts());
    }
    const auto reply = TRY(server_.call(request));
    for (const wire::Allowance& granted : reply.granted()) {
      for (auto* allowances : {&held_, &unspent_})
        (*allowances)[from_wire(granted.account())] += from_wire(granted.amount());
    }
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
    held_[account] -= amount;
    if (held_[account] == Amount()) held_.erase(account);
  }
}

void Quotas::reclaim(wire::Reclaim& notice) const { describe(held_, *notice.mutable_allowances()); }

void Quotas::forget() {
  held_.clear();
  unspent_.clear();
  ++round_;
}

}  // namespace sanfs::client
