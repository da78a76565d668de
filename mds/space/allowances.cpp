#include "mds/space/allowances.h"

#include <ranges>

namespace sanfs::mds {

Amount Allowances::out_for(const Account& account) const {
  const auto found = out_.find(account);
  if (found == out_.end()) return {};
  return std::ranges::fold_left(std::views::values(found->second), Amount(), std::plus());
}

std::set<ClientId> Allowances::holders_of(const Account& account) const {
  const auto found = out_.find(account);
  if (found == out_.end()) return {};
  return std::views::keys(found->second) | std::ranges::to<std::set>();
}

Amount Allowances::give(ClientId client, const Account& account, Amount amount) {
  return out_[account][client] += amount;
}

void Allowances::take_back(ClientId client, const Account& account, Amount amount) {
  auto& holders = out_[account];
  holders[client] -= amount;
  if (holders[client] == Amount()) holders.erase(client);
  if (holders.empty()) out_.erase(account);
}

void Allowances::forget(ClientId client) {
  for (auto& [account, holders] : out_) holders.erase(client);
  std::erase_if(out_, [](const auto& entry) { return entry.second.empty(); });
}

void Allowances::while_recalled(const Account& account, absl::FunctionRef<void()> recall) {
  await_calm(account);
  recalled_.insert(account);
  recall();
  recalled_.erase(account);
  calmed_.notify_all();
}

}  // namespace sanfs::mds
