#pragma once

#include <deque>
#include <set>

#include "common/base/range_map.h"
#include "srp-target/tiers/flash.h"
#include "srp-target/volumes/records.h"
#include "srp-target/volumes/space.h"

namespace sanfs::target {

// The flash's write cache: a ring that takes writes in the order of their arrival.
//
// Its map is a log of records, each of which lists some writes, and is in memory too. The oldest
// records are written back and erased, and only then are their slots used again.
class WriteCache {
 public:
  // It rises for ever, so it is also the generation of what lies there.
  using Place = Position<struct RingAxis>;
  using Dirty = RangeMap<VolumeBlock, Place>;

  WriteCache(Flash& flash, std::string prefix, Range<BlockAddress> area, uint64_t memory_bytes);
  Status load(Records& records);

  [[nodiscard]] const Dirty& dirty() const { return dirty_; }
  [[nodiscard]] uint64_t capacity() const { return area_.length(); }
  [[nodiscard]] Range<Place> in_use() const { return {tail_, head_}; }
  // The share that is in use with that many more blocks, of the ring or of the memory for its map.
  [[nodiscard]] double usage(uint64_t more_blocks = 0) const;

  // Takes room at once, and writes there. It stays taken until `map`, or for good after a failure.
  Result<Place> store(Bytes from);
  void map(VolumeRange range, Place place);
  // These blocks have been written elsewhere.
  void unmap(VolumeRange range);

  Status read(Place place, MutableBytes into);
  // After reading it: whether other data may have taken its place meanwhile.
  [[nodiscard]] bool is_doubtful(Place place) const { return place < tail_; }

  // A commit takes the writes that are not in records, makes their data durable, and stores
  // `changes`.
  void begin_commit(Records::Changes& changes);
  void end_commit();
  // Drops the writes that no commit has covered, and returns the blocks that they leave in doubt.
  std::vector<VolumeRange> drop_uncommitted();

  // What is still dirty of the oldest records, in the order of the volume.
  struct Batch {
    size_t records = 0;
    Dirty dirty;
  };
  [[nodiscard]] bool has_records() const { return !committed_.empty(); }
  [[nodiscard]] Batch oldest() const;
  [[nodiscard]] Records::Changes erasure_of(const Batch& batch) const;
  // Once that is durable.
  void retire(const Batch& batch);

 private:
  struct Entry {
    Big<VolumeBlock> first;
    Big<uint64_t> count;
    Big<Place> place;

    [[nodiscard]] VolumeRange range() const { return VolumeRange::of(first, count); }
  };
  struct Record {
    uint64_t number = 0;
    std::vector<Entry> entries;
    uint64_t blocks = 0;
    Place least = Range<Place>::all().end;

    void add(const Entry& entry);
  };

  void apply(const Entry& entry);
  void append(const Entry& entry);
  // The parts of `range` that still lie where a write put them, from `place` on.
  [[nodiscard]] Few<Dirty::Piece> left_of(VolumeRange range, Place place) const;
  template <class Span, class Step>
  Status transfer(Place place, Span memory, Step step);
  void find_tail();

  Flash& flash_;
  std::string prefix_;
  Range<BlockAddress> area_;
  size_t most_entries_;
  Dirty dirty_;
  Place head_;
  Place tail_;
  std::set<Place> storing_;
  std::deque<Record> committed_;
  std::vector<Record> committing_;
  std::vector<Record> pending_;
  size_t entries_ = 0;
  uint64_t last_number_ = 0;
};

}  // namespace sanfs::target
