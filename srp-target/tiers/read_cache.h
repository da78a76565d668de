#pragma once

#include <deque>
#include <memory>

#include "common/base/few.h"
#include "common/base/flat_hash.h"
#include "common/io/sync.h"
#include "srp-target/tiers/heat.h"
#include "srp-target/volumes/records.h"

namespace sanfs::target {

// The map of the flash's read cache.
//
// Its slots form sets, and a block can lie in one set only. Each set is one record, and only those
// that were used lately are in memory, so the flash can be of any size.
class ReadCache {
 public:
  static constexpr size_t kSetSlots = 256;

  struct Set {
    uint64_t index = 0;
    std::array<uint64_t, kSetSlots> slots{};
    uint64_t generation = 0;  // Rises whenever a slot is claimed.
    size_t hand = 0;
    bool is_changed = false;
    bool was_used = false;
  };
  // Keep sets in memory. All that follows `pin` needs one for its blocks, and does not wait.
  using Pins = Few<std::shared_ptr<Set>>;

  struct Hit {
    VolumeRange range;
    BlockAddress place;
    const Set* set = nullptr;
    uint64_t generation = 0;

    // After reading it: whether another block may have taken its place meanwhile.
    [[nodiscard]] bool is_doubtful() const { return set->generation != generation; }
  };

  ReadCache(Records& records, std::string prefix, Range<BlockAddress> area, uint64_t memory_bytes);

  [[nodiscard]] uint64_t capacity() const { return set_count_ * kSetSlots; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }

  Result<Pins> pin(std::span<const VolumeRange> ranges);
  void find(VolumeRange range, std::vector<Hit>& hits);
  void invalidate(VolumeRange range);

  // A free slot, or that of a colder block. It may be written once this change is durable.
  std::optional<BlockAddress> claim(VolumeBlock block, const Heat& heat);
  // False if the block has been written since.
  bool fill(VolumeBlock block, BlockAddress place);

  // Sets that have changed cannot be let go of.
  [[nodiscard]] bool has_many_changes() const { return 2 * changed_.size() > most_sets_; }
  [[nodiscard]] bool has_changes() const { return !changed_.empty(); }
  // Hold the pins until the changes are durable.
  Pins take_changes(Records::Changes& changes);

 private:
  [[nodiscard]] uint64_t index_of(VolumeBlock block) const;
  Set& set_of(VolumeBlock block) { return *sets_.at(index_of(block)); }
  [[nodiscard]] BlockAddress place_of(const Set& set, size_t slot) const;
  void for_each_group(VolumeRange range, absl::FunctionRef<void(VolumeRange)> visit) const;
  Status load(std::vector<uint64_t> indexes, Pins& pins);
  void change(Set& set, size_t slot, uint64_t entry);
  void make_room();

  Records& records_;
  std::string prefix_;
  BlockAddress first_slot_;
  uint64_t set_count_;
  size_t most_sets_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Set>> sets_;
  std::deque<uint64_t> by_age_;
  Pins changed_;
  Mutex loading_;
};

}  // namespace sanfs::target
