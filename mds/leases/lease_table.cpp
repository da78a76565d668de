#include "mds/leases/lease_table.h"

namespace sanfs::mds {

Lease LeaseTable::held_by(ClientId client, InodeNumber inode) const {
  const auto entry = entries_.find(inode);
  if (entry == entries_.end()) return Lease::kNone;
  const auto holder = std::ranges::find(entry->second.holders, client, &Holder::client);
  return holder == entry->second.holders.end() ? Lease::kNone : holder->grant.lease;
}

bool LeaseTable::is_held(InodeNumber inode, std::optional<ClientId> ignoring) const {
  const auto entry = entries_.find(inode);
  return entry != entries_.end() &&
         std::ranges::any_of(entry->second.holders,
                             [&](const Holder& holder) { return holder.client != ignoring; });
}

bool LeaseTable::admits(ClientId client, InodeNumber inode, Lease others_keep,
                        const Turn* turn) const {
  const auto found = entries_.find(inode);
  if (found == entries_.end()) return true;
  const Entry& entry = found->second;
  if (!entry.queue.empty() && entry.queue.front() != turn) return false;
  return std::ranges::all_of(entry.holders, [&](const Holder& holder) {
    return holder.client == client || holder.grant.lease <= others_keep;
  });
}

LeaseTable::Grant LeaseTable::grant(ClientId client, InodeNumber inode, Lease lease) {
  if (lost_.contains(client)) return {};
  std::vector<Holder>& holders = entries_[inode].holders;
  auto holder = std::ranges::find(holders, client, &Holder::client);
  if (holder == holders.end()) holder = holders.insert(holder, Holder{client});
  *holder = {client, {std::max(lease, holder->grant.lease), ++last_serial_}};
  return holder->grant;
}

void LeaseTable::release(ClientId client, InodeNumber inode, Grant kept) {
  const auto entry = entries_.find(inode);
  if (entry == entries_.end()) return;
  std::vector<Holder>& holders = entry->second.holders;
  const auto holder = std::ranges::find(holders, client, &Holder::client);
  if (holder == holders.end() || holder->grant.serial != kept.serial) return;
  holder->grant.lease = std::min(holder->grant.lease, kept.lease);
  if (kept.lease == Lease::kNone) holders.erase(holder);
  settle(entry, kept.lease == Lease::kNone);
}

void LeaseTable::lose(ClientId client) {
  lost_.insert(client);
  drop_leases(client, Lease::kShared);
}

void LeaseTable::forget(ClientId client) {
  lost_.erase(client);
  drop_leases(client, Lease::kExclusive);
}

void LeaseTable::stop() {
  stopped_ = true;
  for (const auto& [inode, entry] : entries_) std::ranges::for_each(entry.queue, &Turn::stir);
}

void LeaseTable::drop_leases(ClientId client, Lease up_to) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const size_t dropped = std::erase_if(entry->second.holders, [&](const Holder& holder) {
      return holder.client == client && holder.grant.lease <= up_to;
    });
    std::ranges::for_each(entry->second.queue, &Turn::stir);
    settle(entry, dropped > 0);
  }
}

void LeaseTable::settle(Entries::iterator entry, bool lost_holder) {
  const InodeNumber inode = entry->first;
  const bool unheld = entry->second.holders.empty();
  if (!entry->second.queue.empty()) {
    entry->second.queue.front()->stir();
  } else if (unheld) {
    entries_.erase(entry);
  }
  if (unheld && lost_holder) hooks_.unheld(inode);
}

LeaseTable::Turn::Turn(LeaseTable& table, ClientId client, Claims claims)
    : table_(table), client_(client), claims_(std::move(claims)) {
  for (const auto& [inode, keep] : claims_) table_.entries_[inode].queue.push_back(this);
}

LeaseTable::Turn::~Turn() {
  for (const auto& [inode, keep] : claims_) {
    const auto entry = table_.entries_.find(inode);
    entry->second.queue.erase(std::ranges::find(entry->second.queue, this));
    table_.settle(entry, false);
  }
}

void LeaseTable::Turn::stir() {
  stirred_ = true;
  changed_.notify_all();
}

bool LeaseTable::Turn::is_first() const {
  return std::ranges::all_of(claims_, [&](const auto& claim) {
    return table_.entries_.at(claim.first).queue.front() == this;
  });
}

std::vector<ClientId> LeaseTable::Turn::recall_blockers() {
  std::vector<ClientId> blockers;
  for (const auto& [inode, keep] : claims_) {
    for (Holder& holder : table_.entries_.at(inode).holders) {
      if (holder.client == client_ || holder.grant.lease <= keep) continue;
      blockers.push_back(holder.client);
      if (holder.asked <= keep) continue;
      holder.asked = keep;
      table_.hooks_.recall(holder.client, inode, keep);
    }
  }
  return blockers;
}

Status LeaseTable::Turn::wait() {
  const auto is_lost = [&](ClientId client) { return table_.lost_.contains(client); };
  const auto stirred = [&] { return std::exchange(stirred_, false); };
  while (!table_.stopped_ && !is_lost(client_)) {
    std::vector<ClientId> blockers;
    if (is_first()) {
      blockers = recall_blockers();
      if (blockers.empty()) return {};
    }
    const auto lost = std::ranges::find_if(blockers, is_lost);
    if (lost == blockers.end()) {
      changed_.wait(stirred);
    } else if (!changed_.wait_for(table_.loop_, kPatienceWithTheLost, stirred)) {
      return fail(EIO, "client {} is lost and may still be writing this file", raw(*lost));
    }
  }
  return fail(EIO, "the connection is closing");
}

}  // namespace sanfs::mds
