#include "client/core/sequels.h"

#include <bit>

#include "common/format/records.h"

namespace sanfs::client {
namespace {

constexpr uint64_t kLargestBytes = 256 * kKiB;
constexpr Duration kLongestPause = 250ms;
// Fetching begins after this many in a row. It goes in batches, which share their messages.
constexpr uint32_t kShortestStreak = 4;
constexpr uint32_t kFilesAtOnce = 32;

Inode* next_after(InodeTable& inodes, const Inode& file, bool as_listed) {
  return inodes.find(as_listed ? file.sequence.next_listed : InodeNumber{raw(file.number) + 1});
}

void fetch(DataPath& path, Inode& file) {
  if (!file.data || !file.holds(Lease::kShared) || path.read_ahead.exhausted()) return;
  const uint64_t size = file.data->size().value;
  if (size <= kInlineBytes || size > kLargestBytes || std::exchange(file.sequence.is_fetched, true))
    return;
  path.read_ahead.used_bytes += size;
  file.data->background().spawn([&path, &data = *file.data, size] {
    std::ignore = data.read(ByteRange::of({}, size));  // The program's own read will tell.
    path.read_ahead.used_bytes -= size;
  });
}

}  // namespace

void fetch_sequels(DataPath& path, InodeTable& inodes, Inode& file) {
  const Instant now = path.loop.now();
  Inode::Sequence& own = file.sequence;
  const uint32_t streak = now < own.expected_at + kLongestPause ? own.streak : 0;
  own.is_fetched = false;
  for (const bool as_listed : {!own.as_listed, own.as_listed}) {
    if (Inode* next = next_after(inodes, file, as_listed)) {
      next->sequence.streak = as_listed == own.as_listed ? streak + 1 : 1;
      next->sequence.as_listed = as_listed;
      next->sequence.expected_at = now;
    }
  }
  if (streak < kShortestStreak || (!std::has_single_bit(streak) && streak % kFilesAtOnce != 0))
    return;
  Inode* next = &file;
  for (uint32_t left = 2 * std::min(streak, kFilesAtOnce); left > 0; --left) {
    next = next_after(inodes, *next, own.as_listed);
    if (next == nullptr) return;
    fetch(path, *next);
  }
}

}  // namespace sanfs::client
