#include "client/data/file_data.h"

#include <absl/cleanup/cleanup.h>

#include "client/data/commit.h"
#include "common/base/log.h"
#include "common/format/records.h"
#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

// Dirty bytes go to the devices in aligned units of this size, one large buffer's worth.
constexpr uint64_t kUnitBytes = Portion::kUnitBytes;
// A local disk's times are no finer, so a change within it is no reason to flush its journal.
constexpr uint32_t kClockTickNanoseconds = 4'000'000;

BlockRange unit_blocks(uint64_t unit) {
  return blocks_of(ByteRange::of(FileOffset(unit * kUnitBytes), kUnitBytes));
}

BlockRange blocks_from(FileOffset offset) {
  return BlockRange::from(FileBlock(offset.value / kBlockBytes));
}

// From `offset` to the next block's start.
ByteRange rest_of_block(FileOffset offset) {
  return {offset, FileOffset(blocks_for(offset.value) * kBlockBytes)};
}

}  // namespace

FileData::FileData(DataPath& path, InodeNumber inode, const Holding& holding,
                   const Attributes& attributes)
    : path_(path),
      inode_(inode),
      holding_(holding),
      layout_(path, inode, holding),
      charges_(path, layout_, attributes),
      background_(path.loop) {}

// A truncation takes every range from everyone else, so otherwise the size can only have grown.
void FileData::learn(uint64_t size, const wire::Layout& layout, bool afresh) {
  if (afresh) size_ = committed_size_ = {};
  committed_size_ = std::max(committed_size_, FileOffset(size));
  size_ = std::max(size_, committed_size_);
  layout_.learn(layout);
}

Progress FileData::progress() const {
  if (!has_changes()) return {};
  return {size_.value, layout_.new_blocks(), modified_};
}

PooledFile* FileData::pooled() {
  if (!pooled_ && path_.pool != nullptr)
    pooled_ = std::make_unique<PooledFile>(path_, layout_, holding_);
  return pooled_.get();
}

void FileData::update_masters(ByteRange range) {
  if (pooled_ && !has_changes()) pooled_->send_changes(range);
}

std::vector<Master> FileData::masters_in_care(ByteRange range) const {
  if (!pooled_ || has_changes() || has_doubts_) return {};
  return pooled_->masters_in_care(range);
}

// After a failure, what the devices hold may yet change, or change back.
void FileData::doubt_masters() {
  forget_masters(ByteRange::all());
  has_doubts_ = true;
}

void FileData::forget_masters(ByteRange range) {
  if (pooled_) pooled_->forget(range);
}

ByteRange FileData::needed_to_read(ByteRange range) const {
  return range.end > size_ ? ByteRange::from(range.begin) : range;
}

ByteRange FileData::needed_to_write(std::optional<FileOffset> offset, size_t size) const {
  if (!offset) return ByteRange::from(size_);
  return ByteRange::of(*offset, size).hull(skipped_in_tail(*offset));
}

Result<Slice> FileData::read(ByteRange range) {
  const auto lock =
      io_lock_.shared(blocks_of(path_.pool != nullptr ? range.widened(kPoolBlockBytes) : range));
  range.end = std::min(range.end, size_);
  if (range.empty()) return Slice();
  const ByteRange whole = bytes_of(blocks_of(range));
  const Buffer buffer = path_.buffers.allocate(whole.length());
  if (dirty_.empty() || !dirty_.gaps(range).empty()) {
    // A tiny file may change without a write to any block.
    PooledFile* pooled = size_.value > kInlineBytes && !has_doubts_ ? this->pooled() : nullptr;
    TRY(pooled != nullptr ? pooled->read(blocks_of(range), size_, buffer)
                          : read_blocks(path_, layout_, blocks_of(range), buffer));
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
    } else if (layout_.has_place(tail) && !layout_.try_promise(tail)) {
      TRY(layout_.plan(tail));
    } else if (!layout_.try_promise(blocks_of(range))) {
      TRY(layout_.plan(blocks_of(range)));
    } else if (const BlockRange zeroed = layout_.has_place(tail) ? tail : BlockRange();
               !charges_.try_pay({zeroed, blocks_of(range)})) {
      TRY(charges_.pay({zeroed, blocks_of(range)}));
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

ByteRange FileData::skipped_in_tail(FileOffset up_to) const {
  return rest_of_block(size_).intersect({size_, up_to});
}

// A tail outside the lease is one that another client has written since, with zeros behind it.
BlockRange FileData::tail_to_zero(FileOffset up_to) const {
  const ByteRange skipped = skipped_in_tail(up_to);
  return !skipped.empty() && holding_.writable.covers(skipped) ? blocks_of(skipped) : BlockRange();
}

void FileData::put_zeros(ByteRange range) {
  const Buffer zeros = Buffer::allocate(range.length());
  std::ranges::fill(zeros.first(range.length()), std::byte{});
  dirty_.assign(range, zeros);
}

void FileData::extend_to(FileOffset size) {
  if (layout_.has_place(tail_to_zero(size))) put_zeros(skipped_in_tail(size));
  size_ = std::max(size_, size);
}

void FileData::mark_changed() {
  ++version_;
  ++change_count_;
  modified_ = path_.loop.wall_time();
}

Result<FileOffset> FileData::seek(FileOffset offset, bool data) {
  if (offset >= size_) return fail(ENXIO);
  TRY(write_back(ByteRange::from(offset)));
  const FileOffset end = size_;
  const FileOffset found = TRY(layout_.seek({offset, end}, data));
  if (data && found == end) return fail(ENXIO);
  return found;
}

Status FileData::resize(FileOffset size) {
  if (size.value > kLargestFileBytes) return fail(EFBIG);
  // Before the locks, since a quota that is short has this client commit.
  TRY(layout_.fetch(tail_to_zero(size)));
  while (layout_.has_place(tail_to_zero(size)) && !charges_.try_pay({tail_to_zero(size)}))
    TRY(charges_.pay({tail_to_zero(size)}));
  const std::scoped_lock no_commit(committing_);
  const auto no_io = io_lock_.exclusive(blocks_from(size));
  forget_masters(ByteRange::from(std::min(size, size_)));
  if (size < committed_size_ || must_commit_to_resize(size)) {
    path_.ags.end_repeats(written_ags_);
    wire::Truncate request;
    request.set_inode(raw(inode_));
    request.set_size(std::min(size, committed_size_).value);
    TRY(path_.server.call(request));
    committed_size_ = FileOffset(request.size());
  }
  if (size <= committed_size_) tail_is_unsafe_ = false;
  if (size > size_) {
    TRY(layout_.fetch(tail_to_zero(size)));
    if (layout_.has_place(tail_to_zero(size))) TRY(layout_.promise(tail_to_zero(size)));
    extend_to(size);
  } else {
    size_ = size;
    dirty_.erase(ByteRange::from(size));
    layout_.cut(size.value);
  }
  mark_changed();
  return {};
}

// Even a request that fails may have done a part of its work.
template <class Request>
Status FileData::change_layout(ByteRange range, Request request) {
  const std::scoped_lock no_commit(committing_);
  const BlockRange blocks =
      blocks_of(range).widened(Striping::kUnitStepBlocks);  // No promised row is split.
  const auto no_io = io_lock_.exclusive(blocks);
  forget_masters(range);
  path_.ags.end_repeats(written_ags_);
  request.set_inode(raw(inode_));
  to_wire(range, request.mutable_range());
  const auto reply = path_.server.call(request);
  layout_.forget(bytes_of(blocks));
  mark_changed();
  return reply ? Status() : fail(reply.error());
}

Status FileData::allocate(ByteRange range, bool only_moves) {
  wire::Allocate request;
  request.set_only_moves(only_moves);
  return change_layout(range, request);
}

Status FileData::punch(ByteRange range) {
  wire::Punch request;
  request.set_granule_blocks(path_.ags.map().granule_blocks());
  TRY(change_layout(range, request));
  const ByteRange whole = bytes_of(blocks_within(range).narrowed(request.granule_blocks()));
  for (ByteRange edge : {ByteRange{range.begin, whole.begin}, ByteRange{whole.end, range.end}}) {
    edge = edge.intersect(range).intersect({FileOffset(), size_});
    if (edge.empty()) continue;
    TRY(layout_.fetch(blocks_of(edge)));
    if (layout_.mapped(blocks_of(edge)).empty()) continue;
    TRY(layout_.promise(blocks_of(edge)));
    put_zeros(edge);
    mark_changed();
  }
  return {};
}

// A unit goes out as soon as a write reaches its end, or steps over it.
void FileData::write_behind(ByteRange written) {
  const uint64_t first = written.begin.value / kUnitBytes;
  const bool has_left_one = std::exchange(last_unit_, written.end.value / kUnitBytes) + 1 == first;
  for (uint64_t unit = has_left_one ? first - 1 : first; unit < last_unit_; ++unit) {
    background_.spawn([this, unit] { std::ignore = write_back_unit(unit_blocks(unit)); });
  }
}

Status FileData::write_back(ByteRange range) {
  range.end = std::min(range.end, size_);
  if (range.empty()) return {};
  const BlockRange blocks = blocks_of(range);
  const uint64_t losses_before = losses_.count;
  Few<BlockRange> units;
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

Status FileData::prepare_to_overwrite(BlockRange blocks) {
  if (overwrites_after_ <= path_.durable_step) return {};
  if (layout_.mapped(blocks).empty() && !layout_.may_have_unwritten()) return {};
  return commit_files(path_, {}, true);
}

Result<Few<FileLayout::Run>> FileData::locate(BlockRange blocks) {
  TRY(layout_.fetch(blocks));
  TRY(prepare_to_overwrite(blocks));
  return layout_.mapped(blocks);
}

// They had a place when they were accepted, but its write may have failed since, or its AG have
// changed. Those that get none are lost by their own write.
void FileData::promise_dirty(BlockRange blocks) {
  for (bool has_waited = true; std::exchange(has_waited, false);) {
    for (const auto& piece : dirty_.find(bytes_of(blocks))) {
      if (layout_.try_promise(blocks_of(piece.range))) continue;
      if (!layout_.promise(blocks_of(piece.range))) return;
      has_waited = true;
    }
  }
}

Status FileData::write_back_unit(BlockRange blocks) {
  blocks = blocks.widened(path_.ags.map().granule_blocks());
  std::optional<RangeLock::Guard> lock(std::in_place, io_lock_, RangeLock::Request{blocks, true});
  Status written = dirty_.overlaps(bytes_of(blocks)) ? prepare_to_overwrite(blocks) : Status();
  if (written) promise_dirty(blocks);
  if (blocks != blocks.widened(path_.ags.map().granule_blocks())) {
    lock.reset();
    return write_back_unit(blocks);
  }
  DirtyBytes taken;
  for (const auto& piece : dirty_.extract(bytes_of(blocks))) taken.assign(piece.range, piece.value);
  if (pooled_) pooled_->note_written(taken);
  if (written) written = write_blocks(path_, layout_, charges_, taken, size_, written_ags_);
  if (!written) note_loss(written.error());
  const ByteRange tail = rest_of_block(committed_size_).intersect({committed_size_, size_});
  if (!taken.overlaps(tail)) return written;
  // What a lost write leaves behind must read as zeros once the size has passed it.
  tail_is_unsafe_ = !written;
  if (tail_is_unsafe_) std::ranges::for_each(dirty_.gaps(tail), [&](auto gap) { put_zeros(gap); });
  return written;
}

FileData::Changes FileData::begin_commit() {
  Changes changes{change_count_, size_.value, modified_};
  if (size_.value <= kInlineBytes && !dirty_.empty() && layout_.has_no_blocks() &&
      io_lock_.idle() && may_use_head_) {
    std::string& head = changes.head.emplace(layout_.head());
    head.resize(size_.value);
    for (const auto& [range, bytes] : dirty_.find()) {
      head.replace(range.begin.value, range.length(), as_text(bytes.first(range.length())));
    }
  }
  return changes;
}

// The bytes of a head stay dirty until now, and keep their block, in case the server has no room.
void FileData::end_commit(const Changes& changes) {
  committed_count_ = changes.count;
  layout_.drop_superseded();
  if (!changes.head) return;
  layout_.set_head(*changes.head);
  if (has_changes()) return;
  dirty_.clear();
  return_spare_space();
}

bool FileData::is_synced_but_for_overwrites() const {
  const auto tick_of = [](std::optional<Timestamp> time) {
    if (time) time->nanoseconds /= kClockTickNanoseconds;
    return time;
  };
  return synced_ && tick_of(synced_->modified) == tick_of(modified_) &&
         synced_->messages == path_.server.count_messages();
}

Status FileData::make_durable(Changes& changes) {
  if (tail_is_unsafe_ && FileOffset(changes.size) > committed_size_) return fail(losses_.last);
  changes.extents = layout_.uncommitted_within(changes.size);
  std::set<AgNumber> failed;
  Status flushed = for_each_at_once(path_.loop, std::exchange(written_ags_, {}), [&](AgNumber ag) {
    Status status = path_.ags.flush(ag);
    if (!status) failed.insert(ag);
    return status;
  });
  if (flushed) return flushed;
  doubt_masters();
  // Replicas on the other AGs may make up for it.
  if (layout_.drop_copies_on(failed)) return make_durable(changes);
  written_ags_.merge(failed);
  return flushed;
}

void FileData::mark_committed(uint64_t size, std::span<const Extent> extents) {
  committed_size_ = std::max(committed_size_, FileOffset(size));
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
  path_.ags.end_repeats(written_ags_);
}

void FileData::forget(ByteRange range) {
  dirty_.erase(range);
  layout_.forget(range);
  forget_masters(range);
  ++version_;
  if (range != ByteRange::all()) return;
  written_ags_.clear();
  synced_.reset();
  tail_is_unsafe_ = false;
  committed_count_ = change_count_;
}

void FileData::note_loss(const Error& why) {
  if (losses_.count == losses_.reported) {
    log::error("cannot store what was written to inode {}: {}", raw(inode_), why.text());
  }
  ++losses_.count;
  doubt_masters();
  losses_.last = why;
  ++path_.losses;
}

void FileData::note_eviction(const Error& why) {
  note_loss(why);
  ++losses_.evictions;
}

}  // namespace sanfs::client
