#include "mds/leases/lease_table.h"

namespace sanfs::mds {
namespace {

// Past this, a holder is told only that there are too many.
constexpr size_t kMostAddedNames = 4096;

// Shared among all who are waiting for an inode.
constexpr Duration kLongestTenure = 20ms;

}  // namespace

bool LeaseTable::Holder::is_in_the_way(const Limit& limit, const Turn* turn) const {
  const bool has_reported = turn != nullptr && answered > turn->since_ticket_;
  if (limit.if_convenient && (has_reported || is_lost)) return false;
  return !holding.is_within(limit) || (limit.glimpse && is_writer() && !has_reported);
}

std::span<const LeaseTable::Holder> LeaseTable::holders_of(InodeNumber inode) const {
  const auto entry = entries_.find(inode);
  if (entry == entries_.end()) return {};
  return entry->second.holders;
}

const Holding* LeaseTable::held_by(ClientId client, InodeNumber inode) const {
  const auto holders = holders_of(inode);
  const auto holder = std::ranges::find(holders, client, &Holder::client);
  return holder == holders.end() ? nullptr : &holder->holding;
}

bool LeaseTable::is_held(InodeNumber inode, std::optional<ClientId> ignoring) const {
  return std::ranges::any_of(holders_of(inode),
                             [&](const Holder& holder) { return holder.client != ignoring; });
}

bool LeaseTable::admits(ClientId client, InodeNumber inode, const Limit& limit,
                        const Turn* turn) const {
  const auto found = entries_.find(inode);
  if (found == entries_.end()) return true;
  const Entry& entry = found->second;
  if (!entry.queue.empty() && entry.queue.front() != turn) return false;
  return std::ranges::none_of(entry.holders, [&](const Holder& holder) {
    return holder.client != client && holder.is_in_the_way(limit, turn);
  });
}

Progress LeaseTable::progress_of_others(ClientId client, InodeNumber inode) const {
  Progress all;
  for (const Holder& holder : holders_of(inode)) {
    if (holder.client != client && holder.is_writer()) all.include(holder.progress);
  }
  return all;
}

void LeaseTable::grant(ClientId client, const Wish& wish, wire::Update::Inode* state) {
  if (lost_.contains(client)) return;
  Entry& entry = entries_[wish.inode];
  Lease lease = wish.changes_it ? Lease::kSole : Lease::kShared;
  Portion widened = wish.portion;
  if (!widened.range.empty()) widened.range = ByteRange::all();
  for (const Holder& other : entry.holders) {
    if (other.client == client) continue;
    lease =
        std::min(lease, other.holding.lease < Lease::kShared ? Lease::kExclusive : Lease::kShared);
    if (other.is_writer()) lease = Lease::kNamed;
    widened.range = widened.range.intersect(
        other.holding.against(widened.writing).gap_around(wish.portion.range.begin));
  }
  auto holder = std::ranges::find(entry.holders, client, &Holder::client);
  if (holder == entry.holders.end()) holder = entry.holders.insert(holder, Holder{client});
  Holding& holding = holder->holding;
  holding.lease = std::max(holding.lease, lease);
  holding.extend(widened);
  if (wish.is_file && lease >= Lease::kShared) holding.extend(kReadingAll);
  if (state == nullptr) return;
  holder->serial = ++last_serial_;
  to_wire(holding, state->mutable_holding());
  state->set_serial(holder->serial);
  const std::vector<uint32_t> added = std::exchange(holder->added_names, {});
  state->set_lost_track(added.size() > kMostAddedNames);
  if (!state->lost_track()) state->mutable_added_names()->Add(added.begin(), added.end());
}

void LeaseTable::note_added(ClientId client, const Name& name) {
  const auto entry = entries_.find(name.directory);
  if (entry == entries_.end()) return;
  for (Holder& holder : entry->second.holders) {
    if (holder.client == client || holder.added_names.size() > kMostAddedNames) continue;
    holder.added_names.push_back(short_hash(name.name));
  }
}

void LeaseTable::release(ClientId client, const wire::Release& notice) {
  const auto entry = entries_.find(InodeNumber{notice.inode()});
  if (entry == entries_.end()) return;
  std::vector<Holder>& holders = entry->second.holders;
  const auto holder = std::ranges::find(holders, client, &Holder::client);
  if (holder == holders.end()) return;
  if (notice.ticket() == holder->asked) {
    holder->answered = holder->asked;
    holder->progress = from_wire(notice.progress());
  }
  if (notice.serial() == holder->serial) holder->holding = from_wire(notice.holding());
  const bool gone = holder->holding.lease == Lease::kNone;
  if (gone) holders.erase(holder);
  settle(entry, gone);
}

void LeaseTable::lose(ClientId client) {
  lost_.insert(client);
  drop_leases(client, false);
}

void LeaseTable::forget(ClientId client) {
  lost_.erase(client);
  drop_leases(client, true);
}

void LeaseTable::stop() {
  stopped_ = true;
  for (const auto& [inode, entry] : entries_) std::ranges::for_each(entry.queue, &Turn::stir);
}

void LeaseTable::drop_leases(ClientId client, bool even_to_write) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const size_t dropped = std::erase_if(entry->second.holders, [&](const Holder& holder) {
      return holder.client == client && (even_to_write || !holder.is_writer());
    });
    for (Holder& holder : entry->second.holders) {
      if (holder.client != client) continue;
      holder.is_lost = true;
      holder.holding = {Lease::kKept, holder.holding.writable, holder.holding.writable};
    }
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

LeaseTable::Turn::Turn(LeaseTable& table, ClientId client, Claims claims, const Turn* earlier)
    : table_(table),
      client_(client),
      claims_(std::move(claims)),
      since_ticket_(earlier != nullptr ? earlier->since_ticket_ : ++table.last_ticket_) {
  for (const auto& [inode, limit] : claims_) {
    std::list<Turn*>& queue = table_.entries_[inode].queue;
    auto place = queue.end();
    while (place != queue.begin() && (*std::prev(place))->since_ticket_ > since_ticket_) --place;
    queue.insert(place, this);
  }
}

LeaseTable::Turn::~Turn() {
  for (const auto& [inode, limit] : claims_) {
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
  for (const auto& [inode, limit] : claims_) {
    for (Holder& holder : table_.entries_.at(inode).holders) {
      if (holder.client == client_ || !holder.is_in_the_way(limit, this)) continue;
      blockers.push_back(holder.client);
      if (holder.answered != holder.asked) continue;
      holder.asked = ++table_.last_ticket_;
      wire::Recall recall;
      recall.set_inode(raw(inode));
      recall.set_ticket(holder.asked);
      recall.set_tenure_us(kLongestTenure / 1us / table_.entries_.at(inode).queue.size());
      to_wire(limit, recall.mutable_limit());
      table_.hooks_.recall(holder.client, recall);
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
