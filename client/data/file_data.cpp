#include "client/data/file_data.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/log.h"
#include "common/format/records.h"

namespace sanfs::client {
namespace {

// Dirty bytes go to the devices in aligned units of this size, one large buffer's worth.
constexpr uint64_t kUnitBytes = kMiB;

BlockRange unit_blocks(uint64_t unit) {
  return blocks_of(ByteRange::of(FileOffset(unit * kUnitBytes), kUnitBytes));
}

BlockRange blocks_from(FileOffset offset) {
  return BlockRange::from(FileBlock(offset.value / kBlockBytes));
}

}  // namespace

FileData::FileData(DataPath& path, InodeNumber inode)
    : path_(path), inode_(inode), layout_(path, inode), background_(path.loop) {}

void FileData::start(uint64_t size, const wire::Layout& layout) {
  size_ = committed_size_ = FileOffset(size);
  layout_.learn(layout);
}

void FileData::amend(Attributes& attributes) const {
  if (!has_changes()) return;
  attributes.size = size_.value;
  attributes.blocks += layout_.new_blocks();
  attributes.modified = modified_;
  attributes.changed = std::max(attributes.changed, changed_);
}

Result<Slice> FileData::read(ByteRange range) {
  const auto lock = io_lock_.shared(blocks_of(range));
  range.end = std::min(range.end, size_);
  if (range.empty()) return Slice();
  const ByteRange whole = bytes_of(blocks_of(range));
  const Buffer buffer = path_.buffers.allocate(whole.length());
  if (dirty_.empty() || !dirty_.gaps(range).empty()) {
    TRY(read_blocks(path_, layout_, blocks_of(range), buffer));
  }
  overlay(dirty_, whole, buffer);
  return Slice{buffer + (range.begin - whole.begin), range.length()};
}

Result<ByteRange> FileData::write(std::optional<FileOffset> offset, const Slice& bytes) {
  ++planning_writers_;
  const absl::Cleanup planned = [&] { --planning_writers_; };
  // The size may move during any wait, so only a pass that has not waited counts.
  while (true) {
    const auto range = ByteRange::of(offset.value_or(size_), bytes.size);
    if (range.empty()) return range;
    if (range.end.value > kLargestFileBytes) return fail(EFBIG);
    if (const BlockRange tail = tail_to_zero(range.begin); !layout_.knows(tail)) {
      TRY(layout_.fetch(tail));
    } else if (!layout_.try_promise(blocks_of(range))) {
      TRY(layout_.plan(blocks_of(range)));
    } else {
      extend_to(range.begin);
      size_ = std::max(size_, range.end);
      bytes.buffer.charge_to(path_.write_behind);
      dirty_.assign(range, bytes.buffer);
      mark_changed();
      write_behind(range);
      return range;
    }
  }
}

BlockRange FileData::tail_to_zero(FileOffset up_to) const {
  if (up_to <= size_ || size_.value % kBlockBytes == 0) return {};
  return blocks_of(ByteRange::of(size_, 1));
}

void FileData::extend_to(FileOffset size) {
  const BlockRange tail = tail_to_zero(size);
  if (!layout_.writable(tail).empty()) {
    const ByteRange skipped{size_, std::min(size, bytes_of(tail).end)};
    const Buffer zeros = Buffer::allocate(skipped.length());
    std::ranges::fill(zeros.first(skipped.length()), std::byte{});
    dirty_.assign(skipped, zeros);
  }
  size_ = std::max(size_, size);
}

void FileData::mark_changed() {
  ++version_;
  modified_ = changed_ = path_.loop.wall_time();
}

void FileData::override_modified(Timestamp time) {
  if (!has_changes()) return;
  mark_changed();
  modified_ = time;
}

Status FileData::resize(FileOffset size) {
  if (size.value > kLargestFileBytes) return fail(EFBIG);
  const std::scoped_lock no_commit(committing_);
  const auto no_io = io_lock_.exclusive(blocks_from(size));
  if (size < committed_size_) {
    wire::Truncate request;
    request.set_inode(raw(inode_));
    request.set_size(size.value);
    TRY(path_.server.call(request));
    committed_size_ = size;
  }
  while (!layout_.knows(tail_to_zero(size))) TRY(layout_.fetch(tail_to_zero(size)));
  extend_to(size);
  size_ = size;
  dirty_.erase(ByteRange::from(size));
  layout_.cut(size.value);
  mark_changed();
  return {};
}

// A unit goes out as soon as a write reaches its end.
void FileData::write_behind(ByteRange written) {
  for (uint64_t unit = written.begin.value / kUnitBytes; unit < written.end.value / kUnitBytes;
       ++unit) {
    background_.spawn([this, unit] { std::ignore = write_back_unit(unit_blocks(unit)); });
  }
}

Status FileData::write_back(ByteRange range) {
  range.end = std::min(range.end, size_);
  if (range.empty()) return {};
  const BlockRange blocks = blocks_of(range);
  const uint64_t losses_before = losses_.count;
  std::vector<BlockRange> units;
  for (const auto& piece : dirty_.find(bytes_of(blocks))) {
    for (uint64_t unit = piece.range.begin.value / kUnitBytes;
         unit < divide_up(piece.range.end.value, kUnitBytes); ++unit) {
      const BlockRange part = unit_blocks(unit).intersect(blocks);
      if (units.empty() || units.back() != part) units.push_back(part);
    }
  }
  TRY(for_each_at_once(path_.loop, units, [&](BlockRange unit) { return write_back_unit(unit); }));
  const auto after_those_in_flight = io_lock_.shared(blocks);
  if (losses_.count != losses_before) return fail(losses_.last);
  return {};
}

Status FileData::write_back_unit(BlockRange blocks) {
  const auto lock = io_lock_.exclusive(blocks);
  DirtyBytes taken;
  for (const auto& piece : dirty_.extract(bytes_of(blocks))) taken.assign(piece.range, piece.value);
  Status written = write_blocks(path_, layout_, taken, size_, written_ags_);
  if (!written) note_loss(written.error());
  return written;
}

Status FileData::make_durable(Changes& changes) {
  changes.extents = layout_.uncommitted_within(changes.size);
  const std::set<AgNumber> ags = std::exchange(written_ags_, {});
  Status flushed = path_.ags.flush(ags);
  if (!flushed) written_ags_.insert(ags.begin(), ags.end());
  return flushed;
}

void FileData::mark_committed(uint64_t size, std::span<const Extent> extents) {
  committed_size_ = FileOffset(size);
  for (const Extent& extent : extents) layout_.mark_committed(extent);
}

void FileData::return_spare_space() {
  layout_.drop_plans();
  // With nothing to write, a promise is left from a write that failed.
  if (dirty_.empty() && io_lock_.idle() && planning_writers_ == 0) layout_.drop_promises();
}

void FileData::settle() {
  const std::scoped_lock no_commit(committing_);
  background_.join();
  const auto no_io = io_lock_.exclusive(BlockRange::all());
}

void FileData::forget() {
  dirty_.clear();
  layout_.forget();
  written_ags_.clear();
  committed_version_ = ++version_;
}

void FileData::note_loss(const Error& why) {
  if (losses_.count == losses_.reported) {
    log::error("cannot store what was written to inode {}: {}", raw(inode_), why.text());
  }
  ++losses_.count;
  losses_.last = why;
}

}  // namespace sanfs::client
