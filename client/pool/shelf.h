#pragma once

#include "client/pool/block.h"
#include "client/pool/slab.h"
#include "common/base/flat_hash.h"

namespace sanfs::client {

// The blocks in this member's region. Never waits.
//
// Secondaries take only the room that no master needs, since losing one costs a read from a peer
// and losing a master one from a device. All bookkeeping is kept out of the region, where a peer's
// late write could spoil it.
class Shelf final : public PoolMemory {
 public:
  // A master that has had to go. Its header stays locked until `forward`.
  struct Outgoing {
    Master master;
    BlockLabel label;
    Bytes body;  // Lasts only for the call.
    Instant used_at;
  };
  using OnEviction = absl::FunctionRef<void(const Outgoing&)>;

  // No more than this many may be waiting for `forward`.
  static constexpr size_t kMostOutgoing = 64;

  // Of the memory that is lent, the part for the region. The rest is for the bookkeeping.
  static uint64_t region_bytes(uint64_t lent_bytes);
  // The region holds zeros.
  Shelf(Loop& loop, MemberId member, MutableBytes region);

  // Counts as a use of it.
  std::optional<Place> find(const BlockName& name);

  void keep_secondary(const BlockName& name, Bytes data);
  Place keep_master(const BlockName& name, Bytes data, OnEviction on_eviction);
  // For a peer's master, if need be in place of older ones. It is locked for the peer to fill,
  // unless there was a copy here already.
  struct Vacancy {
    Place place;
    bool is_filled = false;
  };
  Vacancy make_room_for(const BlockLabel& label, Instant used_at, bool displaces,
                        OnEviction on_eviction);
  // Without a place, it has been dropped.
  void forward(uint32_t slot, const Place& to);

  // When the next master to go was last used. The earliest of times if there is room to spare.
  Instant oldest_use();
  void describe(wire::PoolMember::Figures& figures) const;

  Status read(std::span<const Piece> pieces) override;
  Status write(uint64_t offset, Bytes from) override;
  Result<uint64_t> compare_and_swap(uint64_t offset, uint64_t expected, uint64_t desired) override;

 private:
  using Key = std::pair<InodeNumber, uint64_t>;
  struct Slot {
    Key key;
    uint64_t offset = 0;
    Instant used_at;
    uint32_t length = 0;
    bool is_master = false;
  };
  struct Queue {
    absl::btree_set<std::pair<Instant, uint32_t>> slots;  // The oldest first.
    uint64_t bytes = 0;
  };

  static Key key_of(const BlockName& name) { return {name.inode, name.offset.value}; }
  BlockHeader& header(uint32_t slot) { return headers_[slot]; }
  [[nodiscard]] Place place_of(uint32_t slot) const { return {member_, slot, slots_[slot].offset}; }
  [[nodiscard]] MutableBytes body_of(uint32_t slot) const;
  [[nodiscard]] bool has_free_slot() const {
    return index_.size() + kMostOutgoing < headers_.size();
  }
  // Of any version.
  [[nodiscard]] bool has_master_of(const BlockName& name) const;
  [[nodiscard]] uint64_t slack_bytes() const;
  Result<MutableBytes> reach(uint64_t offset, size_t size);

  void enqueue(uint32_t slot, Instant used_at);
  void dequeue(uint32_t slot);
  void touch(uint32_t slot);
  std::optional<uint32_t> oldest_master();
  // Only masters that were last used by then may go.
  bool make_room(const BlockName& name, Instant used_by, OnEviction on_eviction);
  void evict(uint32_t slot, OnEviction on_eviction);
  uint32_t add(const BlockName& name, uint64_t flags, Instant used_at);
  void fill(uint32_t slot, const BlockName& name, Bytes data);
  void take_off(uint32_t slot);

  Loop& loop_;
  MemberId member_;
  MutableBytes region_;
  std::span<BlockHeader> headers_;
  Slab slab_;
  std::deque<Slot> slots_;
  std::deque<uint32_t> free_slots_;  // Used last, and in order, so that forwarding addresses last.
  absl::flat_hash_map<Key, uint32_t> index_;
  Queue masters_;
  Queue secondaries_;
};

}  // namespace sanfs::client
