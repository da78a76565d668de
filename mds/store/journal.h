// The redo log: a ring of blocks on the metadata device.
//
// Records gather in memory and go out as one batch, with one flush, when someone waits for them or
// a short time has passed. Only one batch is ever in flight and no block is written twice in a lap,
// so a crash can tear only the last batch, which no one was told is durable. A bad block that has a
// later batch behind it is therefore damage, and is reported rather than taken for the end.
//
// After one failed write or flush the journal fails for good.
#pragma once

#include <absl/functional/function_ref.h>

#include "common/format/journal.h"
#include "common/format/superblocks.h"
#include "common/io/sync.h"

namespace sanfs::mds {

class Journal {
 public:
  // A point between two batches.
  struct Mark {
    uint64_t position = 0;
    Sequence sequence = 0;
    uint32_t previous_checksum = 0;
  };

  Journal(Loop& loop, BlockDevice& device, const UniqueId& filesystem,
          const MasterSuperblock& geometry);

  // Call one of these first.
  Status format();
  Status recover(absl::FunctionRef<Status(Bytes records)> replay);
  // Erases all that follows the first damage, so that `recover` ends there.
  Status cut_at_damage();
  // One copy is enough for `recover`.
  Status check_anchors();

  [[nodiscard]] Sequence last_sequence() const { return last_sequence_; }
  [[nodiscard]] const Mark& durable() const { return durable_; }
  [[nodiscard]] const Mark& tail() const { return tail_; }
  [[nodiscard]] const Status& health() const { return health_; }

  void abandon(const Error& why);

  // The share of the ring that would be in use with `more_bytes` appended.
  [[nodiscard]] double usage(size_t more_bytes = 0) const;

  // The records of transaction `last_sequence() + 1`.
  void append(Bytes records);
  Status wait_durable(Sequence sequence);

  // Frees the ring up to `mark`, whose changes must be durable in their pages.
  Status move_tail(Mark mark);

 private:
  [[nodiscard]] Location location_of(uint64_t position) const;
  Result<Mark> read_anchor();
  Status read_blocks(uint64_t position, std::span<Block> blocks);
  [[nodiscard]] const JournalBlock* as_valid(const Block& block, uint64_t position) const;
  Status require_torn_at(uint64_t position);
  void write_pending();
  Status write_blocks(uint64_t position, std::span<const Block> blocks);

  BlockDevice& device_;
  UniqueId filesystem_;
  BlockAddress anchor_;
  uint64_t ring_blocks_;

  Mark tail_;
  Mark durable_;
  uint64_t head_ = 0;  // Past the batch in flight, if there is one.
  Sequence last_sequence_ = 0;
  ByteVector pending_;
  Status health_;
  bool skips_bad_sectors_ = false;
  Condition progress_;
  Chore writer_;
};

}  // namespace sanfs::mds
