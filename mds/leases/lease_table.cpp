#include "mds/leases/lease_table.h"

namespace sanfs::mds {
namespace {

// Past this, a holder is told only that there are too many.
constexpr size_t kMostAddedNames = 4096;

// Shared among all who are waiting for an inode.
constexpr Duration kLongestTenure = 20ms;

constexpr Duration kSheddingInterval = 100ms;
constexpr size_t kFewestKept = 1024;
constexpr Duration kWatchTime = 15s;
constexpr size_t kMostCountedWaits = 65536;

}  // namespace

LeaseTable::LeaseTable(Loop& loop, uint64_t memory_bytes, Hooks hooks)
    : loop_(loop),
      most_holders_(memory_bytes / Holders::kBytesEach),
      hooks_(std::move(hooks)),
      shedder_(loop, [this] { shed(); }) {}

bool LeaseTable::is_in_the_way(const Holders::Map::value_type& held, const Limit& limit,
                               const Turn* turn) const {
  const auto& [key, holder] = held;
  const bool has_reported = turn != nullptr && holder.rivalry().answered > turn->since_ticket_;
  if (limit.if_convenient && (has_reported || disconnected_.contains(key.client))) return false;
  return !holder.holding().is_within(limit) ||
         (limit.glimpse && holder.is_writer() && !has_reported);
}

const Holding* LeaseTable::held_by(ClientId client, InodeNumber inode) const {
  const Holder* holder = holders_.find({inode, client});
  return holder == nullptr ? nullptr : &holder->holding();
}

bool LeaseTable::is_held(InodeNumber inode, std::optional<ClientId> ignoring) const {
  const auto all = holders_.of(inode);
  return suspensions_ > 0 || is_blocked(inode) ||
         std::any_of(all.begin(), all.end(),
                     [&](const auto& held) { return held.first.client != ignoring; });
}

bool LeaseTable::admits(ClientId client, InodeNumber inode, const Limit& limit,
                        const Turn* turn) const {
  const auto queue = queues_.find(inode);
  if (suspensions_ > 0 || (queue != queues_.end() && queue->second.front() != turn)) return false;
  const auto all = holders_.of(inode);
  return std::none_of(all.begin(), all.end(), [&](const auto& held) {
    return held.first.client != client && is_in_the_way(held, limit, turn);
  });
}

Progress LeaseTable::progress_of_others(ClientId client, InodeNumber inode) const {
  Progress all;
  for (const auto& [key, holder] : holders_.of(inode)) {
    if (key.client != client && holder.is_writer()) all.include(holder.rivalry().progress);
  }
  return all;
}

void LeaseTable::grant(ClientId client, const Wish& wish, wire::Update::Inode* state) {
  Lease lease = wish.changes_it ? Lease::kSole : Lease::kShared;
  if (is_blocked(wish.inode)) lease = Lease::kNamed;
  Portion widened = wish.portion;
  if (!widened.range.empty()) widened.range = ByteRange::all();
  for (const auto& [key, other] : holders_.of(wish.inode)) {
    if (key.client == client) continue;
    const Holding& theirs = other.holding();
    lease = std::min(lease, theirs.lease < Lease::kShared ? Lease::kExclusive : Lease::kShared);
    if (other.is_writer()) lease = Lease::kNamed;
    widened.range = widened.range.intersect(
        theirs.against(widened.writing).gap_around(wish.portion.range.begin));
  }
  Holder& holder = holders_.add({wish.inode, client});
  Holding holding = holder.holding();
  holding.lease = std::max(holding.lease, lease);
  holding.extend(widened);
  if (wish.is_file && lease >= Lease::kShared) holding.extend(kReadingAll);
  holder.hold(std::move(holding));
  if (holders_.size() > most_holders_) shedder_.schedule(kSheddingInterval);
  if (state == nullptr) return;

  holder.serial = ++last_serial_;
  to_wire(holder.holding(), state->mutable_holding());
  state->set_serial(holder.serial);
  if (holder.rivalry().added_names.empty()) return;
  const std::vector<uint32_t> added = std::exchange(holder.edit_rivalry().added_names, {});
  state->set_lost_track(added.size() > kMostAddedNames);
  if (!state->lost_track()) state->mutable_added_names()->Add(added.begin(), added.end());
}

void LeaseTable::shed() {
  const Holders::Cut cut = holders_.cut_to(most_holders_ - (most_holders_ / 4));
  wire::Shed notice;
  notice.set_keep(std::max(cut.each, kFewestKept));
  for (const ClientId client : cut.clients) hooks_.shed(client, notice);
}

void LeaseTable::note_added(ClientId client, const Name& name) {
  for (auto& [key, holder] : holders_.of(name.directory)) {
    if (key.client == client || holder.rivalry().added_names.size() > kMostAddedNames) continue;
    holder.edit_rivalry().added_names.push_back(short_hash(name.name));
  }
}

void LeaseTable::release(ClientId client, const wire::Release& notice) {
  const InodeNumber inode{notice.inode()};
  Holder* holder = holders_.find({inode, client});
  if (holder == nullptr) return;
  if (notice.ticket() != 0 && notice.ticket() == holder->rivalry().asked) {
    holder->edit_rivalry().answered = notice.ticket();
    holder->edit_rivalry().progress = from_wire(notice.progress());
  }
  if (notice.serial() == holder->serial) holder->hold(from_wire(notice.holding()));
  if (holder->holding().lease == Lease::kNone) drop({inode, client});
  stir_first(inode);
}

bool LeaseTable::takes_effect(ClientId client, const wire::Release& notice) const {
  const Holder* holder = holders_.find({InodeNumber{notice.inode()}, client});
  return holder != nullptr && holder->serial == notice.serial();
}

bool LeaseTable::ends_writing(ClientId client, const wire::Release& notice) const {
  return takes_effect(client, notice) && notice.holding().writable().empty() &&
         !held_by(client, InodeNumber{notice.inode()})->writable.empty();
}

void LeaseTable::disconnect(ClientId client) {
  disconnected_.insert(client);
  stir_all();
}

// Both sides start their serials afresh, and recalls that were under way are sent again.
void LeaseTable::reclaim(ClientId client, const wire::Reclaim& notice) {
  INVARIANT(suspensions_ > 0);
  disconnected_.erase(client);
  for (const InodeNumber inode : holders_.inodes_of(client)) drop({inode, client});
  for (const wire::Release& held : notice.leases()) {
    holders_.add({InodeNumber{held.inode()}, client}).hold(from_wire(held.holding()));
  }
}

void LeaseTable::expire(ClientId client, std::span<const InodeNumber> writable) {
  for (const InodeNumber inode : writable) unfenced_.add({inode, client});
  for (const InodeNumber inode : holders_.inodes_of(client)) drop({inode, client});
  stir_all();
}

void LeaseTable::forget(ClientId client) {
  disconnected_.erase(client);
  for (const InodeNumber inode : unfenced_.inodes_of(client)) {
    unfenced_.erase({inode, client});
    if (!is_held(inode)) hooks_.unheld(inode);
  }
  expire(client, {});
}

Status LeaseTable::require_connected(ClientId client) const {
  if (stopped_ || disconnected_.contains(client)) return fail(ECONNRESET);
  return {};
}

Status LeaseTable::wait_until_unblocked(ClientId client, InodeNumber inode) {
  membership_changed_.wait([&] { return !is_blocked(inode) || !require_connected(client); });
  return require_connected(client);
}

void LeaseTable::resume() {
  if (--suspensions_ > 0) return;
  stir_all();
  hooks_.resumed();
}

Status LeaseTable::wait_until_resumed(ClientId client) {
  membership_changed_.wait([&] { return suspensions_ == 0 || !require_connected(client); });
  return require_connected(client);
}

LeaseTable::Waits LeaseTable::take_waits() {
  for (const auto& [inode, queue] : queues_) {
    for (const Turn* turn : queue) {
      if (turn->contested_ == inode) turn->note_wait();
    }
  }
  waits_taken_at_ = loop_.now();
  return std::exchange(waits_, {});
}

void LeaseTable::stop() {
  stopped_ = true;
  shedder_.stop();
  stir_all();
}

void LeaseTable::drop(Holders::Key key) {
  holders_.erase(key);
  if (!is_held(key.inode)) hooks_.unheld(key.inode);
}

void LeaseTable::stir_first(InodeNumber inode) {
  const auto queue = queues_.find(inode);
  if (queue != queues_.end()) queue->second.front()->stir();
}

void LeaseTable::stir_all() {
  membership_changed_.notify_all();
  for (const auto& [inode, queue] : queues_) std::ranges::for_each(queue, &Turn::stir);
}

LeaseTable::Turn::Turn(LeaseTable& table, ClientId client, Claims claims, const Turn* earlier)
    : table_(table),
      client_(client),
      claims_(std::move(claims)),
      since_ticket_(earlier != nullptr ? earlier->since_ticket_ : ++table.last_ticket_),
      began_at_(table.loop_.now()) {
  for (const auto& [inode, limit] : claims_) {
    if (contested_ == InodeNumber() && !table_.admits(client, inode, limit, earlier))
      contested_ = inode;
    Queue& queue = table_.queues_[inode];
    auto place = queue.end();
    while (place != queue.begin() && (*std::prev(place))->since_ticket_ > since_ticket_) --place;
    queue.insert(place, this);
  }
}

LeaseTable::Turn::~Turn() {
  table_.wait_times_.note(table_.loop_.now() - began_at_);
  note_wait();
  for (const auto& [inode, limit] : claims_) {
    Queue& queue = table_.queues_.at(inode);
    queue.erase(std::ranges::find(queue, this));
    if (queue.empty()) table_.queues_.erase(inode);
    table_.stir_first(inode);
  }
}

void LeaseTable::Turn::note_wait() const {
  const Instant now = table_.loop_.now();
  if (now < table_.waits_taken_at_ + kWatchTime && table_.waits_.size() < kMostCountedWaits)
    table_.waits_[{client_, contested_}] += now - std::max(began_at_, table_.waits_taken_at_);
}

void LeaseTable::Turn::stir() {
  stirred_ = true;
  changed_.notify_all();
}

bool LeaseTable::Turn::is_first() const {
  return std::ranges::all_of(
      claims_, [&](const auto& claim) { return table_.queues_.at(claim.first).front() == this; });
}

bool LeaseTable::Turn::recall_blockers() {
  bool any = false;
  for (const auto& [inode, limit] : claims_) {
    for (auto& held : table_.holders_.of(inode)) {
      const ClientId holder = held.first.client;
      if (holder == client_ || !table_.is_in_the_way(held, limit, this)) continue;
      any = true;
      Holder::Rivalry& rivalry = held.second.edit_rivalry();
      if (rivalry.answered != rivalry.asked) continue;
      rivalry.asked = ++table_.last_ticket_;
      wire::Recall recall;
      recall.set_inode(raw(inode));
      recall.set_ticket(rivalry.asked);
      recall.set_tenure_us(kLongestTenure / 1us / table_.queues_.at(inode).size());
      to_wire(limit, recall.mutable_limit());
      ++table_.recalls_;
      table_.hooks_.recall(holder, recall);
    }
  }
  return any;
}

Status LeaseTable::Turn::wait() {
  while (true) {
    TRY(table_.require_connected(client_));
    if (table_.suspensions_ == 0 && is_first() && !recall_blockers()) return {};
    changed_.wait([&] { return std::exchange(stirred_, false); });
  }
}

}  // namespace sanfs::mds
