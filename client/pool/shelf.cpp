#include "client/pool/shelf.h"

#include <atomic>
#include <cstring>

namespace sanfs::client {
namespace {

// A region that is full of smaller blocks runs out of slots first.
constexpr uint64_t kBytesPerSlot = 4 * kKiB;
constexpr uint64_t kBookkeepingBytesPerSlot = 160;
// While less than this is free, blocks go by age alone. After that they go to join the holes.
constexpr uint64_t kSlackDivisor = 16;
constexpr uint64_t kMostSlackBytes = 8 * kMiB;

}  // namespace

uint64_t Shelf::region_bytes(uint64_t lent_bytes) {
  const uint64_t slots = lent_bytes / (kBytesPerSlot + kBookkeepingBytesPerSlot);
  return std::min<uint64_t>(slots, std::numeric_limits<uint32_t>::max()) * kBytesPerSlot;
}

Shelf::Shelf(Loop& loop, MemberId member, MutableBytes region)
    : loop_(loop),
      member_(member),
      region_(region),
      headers_(reinterpret_cast<BlockHeader*>(region.data()), region.size() / kBytesPerSlot),
      slab_(headers_.size_bytes(), region.size()) {}

std::optional<Place> Shelf::find(const BlockName& name) {
  const auto found = index_.find(key_of(name));
  if (found == index_.end()) return std::nullopt;
  const BlockHeader& own = header(found->second);
  if (own.label.name() != name || (own.state & BlockHeader::kLocked) != 0) return std::nullopt;
  touch(found->second);
  return place_of(found->second);
}

void Shelf::keep_secondary(const BlockName& name, Bytes data) {
  const auto spare_masters = [](const Outgoing& /*master*/) { INVARIANT(false); };
  if (!has_master_of(name) && make_room(name, Instant::min(), spare_masters))
    fill(add(name, BlockHeader::kValid, loop_.now()), name, data);
}

Place Shelf::keep_master(const BlockName& name, Bytes data, OnEviction on_eviction) {
  if (!make_room(name, Instant::max(), on_eviction)) return {};
  const uint32_t slot = add(name, BlockHeader::kUsableMaster, loop_.now());
  fill(slot, name, data);
  return place_of(slot);
}

Shelf::Vacancy Shelf::make_room_for(const BlockLabel& label, Instant used_at, bool displaces,
                                    OnEviction on_eviction) {
  const BlockName name = label.name();
  if (const std::optional<Place> copy = find(name)) {
    dequeue(copy->slot);
    slots_[copy->slot].is_master = true;
    header(copy->slot).state = BlockHeader::state_of(name, BlockHeader::kUsableMaster);
    enqueue(copy->slot, loop_.now());
    return {*copy, true};
  }
  if (has_master_of(name)) return {};  // It may be newer than what is offered.
  if (!make_room(name, displaces ? used_at : Instant::min(), on_eviction)) return {};
  const uint32_t slot = add(name, BlockHeader::kUsableMaster | BlockHeader::kLocked, used_at);
  header(slot).label = label;
  return {place_of(slot)};
}

void Shelf::forward(uint32_t slot, const Place& to) {
  BlockHeader& own = header(slot);
  own.next_member = to.member;
  own.next_slot = to.slot;
  own.next_offset = to.offset;
  std::atomic_ref(own.state).store(to.exists() ? BlockHeader::kValid | BlockHeader::kForwards : 0);
  free_slots_.push_back(slot);
}

Instant Shelf::oldest_use() {
  const bool has_spare = slab_.free_bytes() + secondaries_.bytes >= body_bytes(kPoolBlockBytes) &&
                         (has_free_slot() || !secondaries_.slots.empty());
  const std::optional<uint32_t> oldest = has_spare ? std::nullopt : oldest_master();
  return oldest ? slots_[*oldest].used_at : Instant::min();
}

void Shelf::describe(wire::PoolMember::Figures& figures) const {
  figures.set_masters(masters_.slots.size());
  figures.set_master_bytes(masters_.bytes);
  figures.set_secondaries(secondaries_.slots.size());
  figures.set_secondary_bytes(secondaries_.bytes);
}

Result<MutableBytes> Shelf::reach(uint64_t offset, size_t size) {
  if (offset > region_.size() || size > region_.size() - offset) return fail(ENOENT);
  return region_.subspan(offset, size);
}

Status Shelf::read(std::span<const Piece> pieces) {
  for (const auto& [offset, into] : pieces)
    std::memcpy(into.data(), TRY(reach(offset, into.size())).data(), into.size());
  return {};
}

Status Shelf::write(uint64_t offset, Bytes from) {
  std::memcpy(TRY(reach(offset, from.size())).data(), from.data(), from.size());
  return {};
}

Result<uint64_t> Shelf::compare_and_swap(uint64_t offset, uint64_t expected, uint64_t desired) {
  auto* word = reinterpret_cast<uint64_t*>(TRY(reach(offset, sizeof(uint64_t))).data());
  std::atomic_ref(*word).compare_exchange_strong(expected, desired);
  return expected;
}

bool Shelf::has_master_of(const BlockName& name) const {
  const auto found = index_.find(key_of(name));
  return found != index_.end() && slots_[found->second].is_master;
}

MutableBytes Shelf::body_of(uint32_t slot) const {
  return region_.subspan(slots_[slot].offset, body_bytes(slots_[slot].length));
}

uint64_t Shelf::slack_bytes() const {
  return std::min(slab_.total_bytes() / kSlackDivisor, kMostSlackBytes);
}

void Shelf::enqueue(uint32_t slot, Instant used_at) {
  Queue& queue = slots_[slot].is_master ? masters_ : secondaries_;
  queue.slots.emplace(slots_[slot].used_at = used_at, slot);
  queue.bytes += slots_[slot].length;
}

void Shelf::dequeue(uint32_t slot) {
  Queue& queue = slots_[slot].is_master ? masters_ : secondaries_;
  queue.slots.erase({slots_[slot].used_at, slot});
  queue.bytes -= slots_[slot].length;
}

void Shelf::touch(uint32_t slot) {
  dequeue(slot);
  enqueue(slot, loop_.now());
}

// One that a peer has read goes round again.
std::optional<uint32_t> Shelf::oldest_master() {
  if (masters_.slots.empty()) return std::nullopt;
  for (size_t left = masters_.slots.size(); left > 0; --left) {
    const uint32_t slot = masters_.slots.begin()->second;
    if (std::exchange(header(slot).was_read, 0) == 0) break;
    touch(slot);
  }
  return masters_.slots.begin()->second;
}

bool Shelf::make_room(const BlockName& name, Instant used_by, OnEviction on_eviction) {
  if (const auto old = index_.find(key_of(name)); old != index_.end()) {
    const uint32_t slot = old->second;
    take_off(slot);
    forward(slot, {});
  }
  const size_t bytes = body_bytes(name.length);
  while (!slab_.fits(bytes) || !has_free_slot()) {
    const bool is_scattered = !slab_.fits(bytes) && slab_.free_bytes() > bytes + slack_bytes();
    std::optional<uint32_t> victim;
    if (is_scattered && used_by != Instant::min()) {
      victim = slab_.owner_beside_largest_hole();
    } else if (!secondaries_.slots.empty()) {
      victim = secondaries_.slots.begin()->second;
    } else if (used_by != Instant::min()) {
      victim = oldest_master();
      if (victim && slots_[*victim].used_at > used_by) return false;
    }
    if (!victim) return false;
    evict(*victim, on_eviction);
  }
  return true;
}

// A writer may have renamed a master, so its name is taken from its header.
void Shelf::evict(uint32_t slot, OnEviction on_eviction) {
  BlockHeader& own = header(slot);
  const BlockLabel label = own.label;
  const BlockName name = label.name();
  uint64_t usable = BlockHeader::state_of(name, BlockHeader::kUsableMaster);
  take_off(slot);
  if (name.length == slots_[slot].length && slots_[slot].is_master &&
      std::atomic_ref(own.state).compare_exchange_strong(usable, usable | BlockHeader::kLocked)) {
    on_eviction({{name, place_of(slot)}, label, body_of(slot), slots_[slot].used_at});
  } else {
    forward(slot, {});
  }
}

uint32_t Shelf::add(const BlockName& name, uint64_t flags, Instant used_at) {
  uint32_t slot = slots_.size();
  if (slot < headers_.size()) {
    slots_.emplace_back();
  } else {
    slot = free_slots_.front();
    free_slots_.pop_front();
  }
  slots_[slot] = {key_of(name),
                  slab_.take(body_bytes(name.length), slot),
                  {},
                  name.length,
                  (flags & BlockHeader::kMaster) != 0};
  header(slot) = {BlockHeader::state_of(name, flags)};
  index_[key_of(name)] = slot;
  enqueue(slot, used_at);
  return slot;
}

void Shelf::fill(uint32_t slot, const BlockName& name, Bytes data) {
  header(slot).label = seal(name, data, body_of(slot));
}

void Shelf::take_off(uint32_t slot) {
  dequeue(slot);
  index_.erase(slots_[slot].key);
  slab_.release(slots_[slot].offset);
}

}  // namespace sanfs::client
