// The journal's region: two copies of the anchor, and then a ring of blocks.
#pragma once

#include "common/format/block.h"

namespace sanfs {

inline constexpr uint64_t kJournalAnchorCopies = 2;

// Where replay starts. A position counts blocks since the format, and never wraps.
struct JournalAnchor {
  static constexpr Magic kMagic = Magic::kJournalAnchor;

  Big<uint64_t> position;
  Big<Sequence> sequence;  // Of the last transaction before that position.
  Big<uint32_t> previous_checksum;
};
static_assert(sizeof(JournalAnchor) == 20);

// A batch is the blocks of one group commit. It counts only if all of them are there.
struct JournalBlock {
  static constexpr Magic kMagic = Magic::kJournal;
  static constexpr size_t kPayloadBytes = kBlockBodyBytes - 32;

  Big<uint64_t> position;
  Big<uint64_t> batch_begin;
  Big<uint64_t> batch_end;
  Big<uint32_t> previous_checksum;  // Keeps the remains of a torn batch from joining a later one.
  Big<uint32_t> used_bytes;
  std::array<std::byte, kPayloadBytes> payload{};
};
static_assert(sizeof(JournalBlock) == kBlockBodyBytes);

// The payloads of a batch, joined, are a series of these, each followed by its runs.
struct PageChange {
  PackedLocation location;
  Big<uint16_t> from_zeros;  // 1 if the runs apply to a block of zeros, not to what is there.
  Big<uint16_t> runs_bytes;
};
static_assert(sizeof(PageChange) == 16);

// Followed by the new bytes.
struct ChangeRun {
  Big<uint16_t> offset;
  Big<uint16_t> length;
};
static_assert(sizeof(ChangeRun) == 4);

}  // namespace sanfs
