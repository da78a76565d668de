#include "client/pool/pool.h"

#include <ranges>

#include "common/base/hash.h"

namespace sanfs::client {
namespace {

constexpr int kMostHops = 5;
constexpr Duration kFirstPause = 1ms;
constexpr Duration kLongestPause = 128ms;
constexpr size_t kMostMovesAtOnce = 8;
constexpr int kMostOffers = 4;
// A peer's oldest block must be older by this part of the age, or members that all stream would
// keep handing each other what they are about to drop.
constexpr int kAgeMarginDivisor = 4;

}  // namespace

Pool::Pool(Loop& loop, Random& random, PoolNetwork network, MutableBytes region, Options options)
    : loop_(loop),
      network_(std::move(network)),
      options_(std::move(options)),
      member_(MemberId{random.next<uint64_t>() | 1}),
      last_version_(random.next<uint64_t>()),
      shelf_(loop, member_, region),
      lender_(loop, random, network_, member_, region, std::bind_front(&Pool::take_offer, this)),
      moves_(loop),
      farewells_(loop) {}

Pool::~Pool() {
  while (!peers_.empty()) remove_peer(peers_.begin()->first);
}

wire::PoolMember Pool::describe() const {
  wire::PoolMember member;
  member.set_id(raw(member_));
  member.set_address(network_.address);
  member.set_mountpoint(options_.mountpoint);
  wire::PoolMember::Figures& figures = *member.mutable_figures() = figures_;
  figures.set_lent_bytes(options_.lent_bytes);
  shelf_.describe(figures);
  return member;
}

void Pool::on_change(const wire::PoolChanged& notice) {
  for (const uint64_t id : notice.left()) remove_peer(MemberId{id});
  if (notice.is_whole()) {
    for (const MemberId member : std::views::keys(peers_) | std::ranges::to<std::vector>()) {
      if (!notice.joined().contains(raw(member))) remove_peer(member);
    }
  }
  for (const auto& entry : notice.joined()) {
    const MemberId member{entry.first};
    if (member != member_ && !peers_.contains(member))
      peers_[member] = std::make_shared<Peer>(loop_, network_, member, entry.second);
  }
}

// Destroying it may wait.
void Pool::remove_peer(MemberId member) {
  if (auto entry = peers_.extract(member))
    farewells_.spawn([peer = std::move(entry.mapped())] { peer->close(); });
}

bool Pool::at_master(Master& master, absl::FunctionRef<Status(PoolMemory&)> work) {
  Duration pause = kFirstPause;
  for (int hops = 0; hops <= kMostHops && pause <= kLongestPause;) {
    const auto found = peers_.find(master.place.member);
    const std::shared_ptr<Peer> peer = found == peers_.end() ? nullptr : found->second;
    if (!peer && master.place.member != member_) return false;
    const Status outcome = peer ? work(*peer) : work(shelf_);
    if (outcome) return true;
    if (outcome.error().code == EREMOTE) {
      ++hops;
    } else if (outcome.error().code == EBUSY) {
      loop_.sleep(std::exchange(pause, 2 * pause));
    } else {
      return false;
    }
  }
  return false;
}

bool Pool::read(Master& master, FileOffset from, MutableBytes into) {
  if (const std::optional<Place> place = shelf_.find(master.name)) {
    if (Master copy{master.name, *place}; read_block(shelf_, copy, from, into)) {
      figures_.set_local_bytes(figures_.local_bytes() + into.size());
      return true;
    }
  }
  if (!at_master(master,
                 [&](PoolMemory& memory) { return read_block(memory, master, from, into); }))
    return false;
  figures_.set_peer_bytes(figures_.peer_bytes() + into.size());
  const auto peer = peers_.find(master.place.member);
  if (peer != peers_.end() && peer->second->uses_rdma())
    figures_.set_rdma_bytes(figures_.rdma_bytes() + into.size());
  if (into.size() == master.name.length) shelf_.keep_secondary(master.name, into);
  return true;
}

Master Pool::keep(const BlockName& name, Bytes data) {
  moves_.join(kMostMovesAtOnce - 1);
  return {name, shelf_.keep_master(name, data, std::bind_front(&Pool::pass_on, this))};
}

bool Pool::patch(Master& master, const BlockChanges& changes) {
  const bool is_patched = at_master(master, [&](PoolMemory& memory) {
    return patch_block(memory, master, changes, new_version());
  });
  if (is_patched) figures_.set_patched_bytes(figures_.patched_bytes() + changes.total_length());
  return is_patched;
}

// Those that have room to spare take turns.
std::shared_ptr<Peer> Pool::peer_to_take(const Shelf::Outgoing& outgoing) const {
  const Instant clearly_older =
      outgoing.used_at - ((loop_.now() - outgoing.used_at) / kAgeMarginDivisor);
  const auto rank = [&](const Peer& peer) {
    return std::pair(peer.oldest_use, scramble(raw(peer.member()) ^ outgoing.master.name.version));
  };
  std::shared_ptr<Peer> best;
  for (const auto& [member, peer] : peers_) {
    if (peer->oldest_use < clearly_older && !peer->is_avoided() &&
        (!best || rank(*peer) < rank(*best)))
      best = peer;
  }
  return best;
}

Result<Place> Pool::move_to(Peer& peer, const Shelf::Outgoing& outgoing) {
  const PoolAnswer answer = TRY(peer.offer({outgoing.label, Age::of(outgoing.used_at, loop_.now()),
                                            peer.oldest_use != Instant::min(), member_,
                                            Age::of(shelf_.oldest_use(), loop_.now())}));
  if (answer.is_taken == 0) {
    if (peer.oldest_use == Instant::min()) peer.oldest_use = outgoing.used_at;
    return fail(ENOSPC);
  }
  const Master moved{outgoing.master.name, {peer.member(), answer.slot, answer.offset}};
  if (answer.is_filled != 0) return moved.place;
  TRY(peer.write(moved.place.offset, outgoing.body));
  TRY(unlock_block(peer, moved, moved.name));
  figures_.set_moved_bytes(figures_.moved_bytes() + moved.name.length);
  return moved.place;
}

void Pool::pass_on(const Shelf::Outgoing& outgoing) {
  if (moves_.running() >= Shelf::kMostOutgoing || !peer_to_take(outgoing))
    return note_move(outgoing.master, {});
  moves_.spawn(
      [this, leaving = outgoing, body = ByteVector(std::from_range, outgoing.body)]() mutable {
        leaving.body = body;
        Place to;
        for (int offers = 0; offers < kMostOffers && !to.exists(); ++offers) {
          if (const auto peer = peer_to_take(leaving))
            to = move_to(*peer, leaving).value_or(Place());
        }
        note_move(leaving.master, to);
      });
}

void Pool::note_move(const Master& master, const Place& to) {
  shelf_.forward(master.place.slot, to);
  wire::NoteMasters notice;
  wire::NoteMasters::Move& move = *notice.add_moved();
  to_wire(Master{master.name, to}, move.mutable_master());
  to_wire(master.place, move.mutable_from());
  if (tell_manager) tell_manager(notice);
}

PoolAnswer Pool::take_offer(const PoolOffer& offer) {
  const Instant now = loop_.now();
  if (const auto sender = peers_.find(offer.sender); sender != peers_.end())
    sender->second->oldest_use = offer.oldest.before(now);
  Shelf::Vacancy vacancy;
  if (offer.label.length > 0 && offer.label.length <= kPoolBlockBytes) {
    vacancy =
        shelf_.make_room_for(offer.label, offer.age.before(now), offer.displaces != 0,
                             [&](const Shelf::Outgoing& older) { note_move(older.master, {}); });
  }
  return {vacancy.place.exists(), vacancy.is_filled, vacancy.place.slot, vacancy.place.offset,
          Age::of(shelf_.oldest_use(), now)};
}

}  // namespace sanfs::client
