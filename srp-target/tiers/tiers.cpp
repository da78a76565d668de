#include "srp-target/tiers/tiers.h"

#include "common/base/log.h"
#include "common/base/text.h"

namespace sanfs::target {
namespace {

constexpr Duration kTendInterval = 5s;
constexpr double kEagerUsage = 0.125;  // Above it, writing back does not wait.
constexpr uint64_t kLargestRingBlocks = 64 * kGiB / kBlockBytes;
constexpr uint64_t kRunBlocks = kMiB / kBlockBytes;
constexpr size_t kRunsAtOnce = 4;

// A quarter of the flash takes writes.
Range<BlockAddress> ring_of(const Flash& flash) {
  const Range<BlockAddress> all = flash.area();
  return Range<BlockAddress>::of(all.begin, std::min(all.length() / 4, kLargestRingBlocks));
}

}  // namespace

// Of the memory, a sixteenth is left for buffers in passing.
Tiers::Tiers(Loop& loop, Volume& slow, Disk& flash, Records& records, uint64_t memory_bytes)
    : loop_(loop),
      slow_(slow),
      flash_(flash),
      records_(records),
      read_cache_(records, prefix_of(slow) + "sets/", {ring_of(flash_).end, flash_.area().end},
                  memory_bytes / 4),
      write_cache_(flash_, prefix_of(slow) + "log/", ring_of(flash_), memory_bytes / 8),
      reader_(
          loop, {slow, flash_, read_cache_, write_cache_, counts_}, [this] { return commit(); },
          memory_bytes),
      tender_(loop, [this] { tend(); }) {}

Status Tiers::load() {
  TRY(write_cache_.load(records_));
  tender_.schedule(kTendInterval);
  return {};
}

Status Tiers::read(VolumeBlock first, MutableBytes into) {
  TRY(health_);
  return reader_.read(first, into);
}

Status Tiers::write(VolumeBlock first, Bytes from) {
  TRY(health_);
  if (flash_health()) {
    Status written = write_to_flash(first, from);
    if (written || flash_health()) return written;
  }
  TRY(leave_flash());
  Status written = slow_.write(first, from);
  if (written) write_cache_.unmap(range_of(first, from));
  reader_.outdate(range_of(first, from));
  return written;
}

Status Tiers::write_to_flash(VolumeBlock first, Bytes from) {
  const VolumeRange range = range_of(first, from);
  if (read_cache_.has_many_changes()) TRY(commit());
  const ReadCache::Pins pins = TRY(read_cache_.pin({&range, 1}));
  TRY(make_room(range.length()));
  const WriteCache::Place place = TRY(write_cache_.store(from));
  TRY(flash_health());
  read_cache_.invalidate(range);
  write_cache_.map(range, place);
  reader_.outdate(range);
  counts_.writes += range.length();
  tender_.schedule(write_cache_.usage() > kEagerUsage && last_write_back_ ? 0s : kTendInterval);
  return {};
}

// Writers take turns, so that small ones cannot starve a large one.
Status Tiers::make_room(uint64_t blocks) {
  const std::scoped_lock turn(awaiting_room_);
  while (write_cache_.usage(blocks) > 1) {
    const std::scoped_lock lock(writing_back_);
    if (write_cache_.usage(blocks) > 1 && !TRY(write_back_batch()))
      loop_.sleep(100us);  // For those under way.
  }
  return {};
}

Status Tiers::flush() {
  if (flash_health()) {
    Status committed = commit();
    if (committed || flash_health()) return committed;
  }
  TRY(leave_flash());
  return commit();
}

Status Tiers::commit() {
  const std::scoped_lock lock(committing_);
  Records::Changes changes;
  TRY(health_);
  if (!has_left_flash_) TRY(flash_health());
  const ReadCache::Pins pins =
      has_left_flash_ ? ReadCache::Pins() : read_cache_.take_changes(changes);
  write_cache_.begin_commit(changes);
  if (has_left_flash_) {
    TRY(slow_.flush());
  } else if (!changes.empty()) {
    TRY(flash_.flush());
  }
  TRY(store(changes));
  write_cache_.end_commit();
  return {};
}

Result<bool> Tiers::write_back() {
  const std::scoped_lock lock(writing_back_);
  return write_back_batch();
}

// The commit covers the writes for whose sake some of the batch was passed over.
Result<bool> Tiers::write_back_batch() {
  TRY(flash_health());
  if (!write_cache_.has_records()) TRY(commit());
  const WriteCache::Batch batch = write_cache_.oldest();
  if (batch.records == 0) return false;
  Status committed;
  TaskGroup committing(loop_);
  committing.spawn([&] { committed = commit(); });
  TRY(copy_back(batch.dirty));
  TRY(slow_.flush());
  committing.join();
  TRY(committed);
  TRY(store(write_cache_.erasure_of(batch)));
  write_cache_.retire(batch);
  return true;
}

Status Tiers::store(const Records::Changes& changes) {
  if (Status stored = changes.empty() ? Status() : records_.write(changes); !stored)
    health_ = std::move(stored);
  return health_;
}

// Neighbours go out in one write. A few are gathered ahead, but they reach the disks in order.
Status Tiers::copy_back(const WriteCache::Dirty& dirty) {
  std::vector<VolumeRange> runs;
  for (auto [range, place] : dirty.find()) {
    while (!range.empty()) {
      if (runs.empty() || runs.back().end != range.begin || runs.back().length() == kRunBlocks)
        runs.push_back({range.begin, range.begin});
      range.begin = runs.back().end = std::min(range.end, runs.back().begin + kRunBlocks);
    }
  }
  Status outcome;
  size_t begun = 0;
  Condition turn;
  TaskGroup copying(loop_);
  for (size_t index = 0; index < runs.size() && outcome; ++index) {
    copying.spawn([&, index, run = runs[index]] {
      const Buffer buffer = Buffer::allocate(run.length() * kBlockBytes);
      const MutableBytes bytes = buffer.first(run.length() * kBlockBytes);
      Status status = for_each_at_once(loop_, dirty.find(run), [&](const auto& piece) {
        return write_cache_.read(piece.value, part_of(bytes, run.begin, piece.range));
      });
      turn.wait([&] { return begun == index; });
      ++begun;
      turn.notify_all();
      if (status) status = slow_.write(run.begin, bytes);
      if (status) counts_.written_back += run.length();
      if (outcome) outcome = std::move(status);
    });
    copying.join(kRunsAtOnce - 1);
  }
  copying.join();
  return outcome;
}

void Tiers::tend() {
  const Result<bool> wrote = write_back();
  if (!wrote && last_write_back_ && flash_health())
    log::error("volume {} cannot be written back: {}", slow_.record().name(), wrote.error().text());
  last_write_back_ = wrote ? Status() : fail(wrote.error());
  if (!flash_health()) return;
  if (!wrote || !write_cache_.dirty().empty()) tender_.schedule(wrote ? 0s : kTendInterval);
}

// Before anything is written past the flash, nothing that it has may pass for current.
Status Tiers::leave_flash() {
  if (has_left_flash_) return {};
  const std::scoped_lock no_write_back(writing_back_);
  const std::scoped_lock no_commit(committing_);
  if (has_left_flash_) return {};
  TRY(health_);
  log::error("volume {} goes on without its flash, which has {} that its disks lack: {}",
             slow_.record().name(), format_size(write_cache_.dirty().total_length() * kBlockBytes),
             flash_health().error().text());
  const std::vector<VolumeRange> doubtful = write_cache_.drop_uncommitted();
  health_ = slow_.lose(doubtful);
  TRY(health_);
  for (const VolumeRange range : doubtful) {
    write_cache_.unmap(range);
    reader_.outdate(range);
  }
  health_ = records_.apply({}, read_cache_.prefix());
  has_left_flash_ = health_.has_value();
  return health_;
}

Status Tiers::stop() {
  reader_.stop_promoting();
  tender_.stop();
  return flush();
}

Status Tiers::evacuate(bool may_lose) {
  const std::scoped_lock lock(writing_back_);
  if (write_cache_.dirty().empty() && may_lose) return {};
  Status copied = copy_back(write_cache_.dirty());
  if (copied) copied = slow_.flush();
  if (copied || !may_lose) return copied;
  std::vector<VolumeRange> lost;
  for (const auto& [range, place] : write_cache_.dirty().find()) {
    WriteCache::Dirty one;
    one.assign(range, place);
    if (!copy_back(one)) lost.push_back(range);
  }
  if (!slow_.flush()) {
    for (const auto& piece : write_cache_.dirty().find()) lost.push_back(piece.range);
  }
  return slow_.lose(lost);
}

}  // namespace sanfs::target
