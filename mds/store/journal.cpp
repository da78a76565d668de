#include "mds/store/journal.h"

#include "mds/store/page_change.h"

namespace sanfs::mds {
namespace {

constexpr Duration kCommitDelay = 100ms;
constexpr size_t kEagerBatchBytes = 256 * kKiB;
constexpr size_t kReadBlocks = 256;

}  // namespace

Journal::Journal(Loop& loop, BlockDevice& device, const UniqueId& filesystem,
                 const MasterSuperblock& geometry)
    : device_(device),
      filesystem_(filesystem),
      anchor_(geometry.journal),
      ring_blocks_(geometry.journal_blocks - kJournalAnchorCopies),
      writer_(loop, [this] { write_pending(); }) {}

Location Journal::location_of(uint64_t position) const {
  return {kMetadataDevice, anchor_ + kJournalAnchorCopies + (position % ring_blocks_)};
}

double Journal::usage(size_t more_bytes) const {
  const uint64_t unwritten = divide_up(pending_.size() + more_bytes, JournalBlock::kPayloadBytes);
  return static_cast<double>(head_ - tail_.position + unwritten) /
         static_cast<double>(ring_blocks_);
}

void Journal::append(Bytes records) {
  ++last_sequence_;
  sanfs::append(pending_, records);
  writer_.schedule(pending_.size() >= kEagerBatchBytes ? 0ns : kCommitDelay);
}

Status Journal::wait_durable(Sequence sequence) {
  if (durable_.sequence < sequence) writer_.schedule();
  progress_.wait([&] { return durable_.sequence >= sequence || !health_; });
  return health_;
}

void Journal::write_pending() {
  if (pending_.empty() || !health_) return;
  const ByteVector records = std::exchange(pending_, {});
  std::vector<Block> blocks(divide_up(records.size(), JournalBlock::kPayloadBytes));
  head_ += blocks.size();
  Mark end{durable_.position, last_sequence_, durable_.previous_checksum};
  Bytes rest = records;
  for (Block& block : blocks) {
    const Bytes part = rest.first(std::min(rest.size(), JournalBlock::kPayloadBytes));
    rest = rest.subspan(part.size());
    start_block(block, JournalBlock::kMagic, filesystem_, location_of(end.position));
    auto& body = edit_body<JournalBlock>(block);
    body = {end.position++, durable_.position, head_, end.previous_checksum, part.size()};
    std::ranges::copy(part, body.payload.begin());
    seal_block(block, end.sequence);
    end.previous_checksum = header_of(block).checksum;
  }
  if (const Status written = write_blocks(durable_.position, blocks); !written) {
    abandon(written.error());
    return;
  }
  durable_ = end;
  progress_.notify_all();
}

void Journal::abandon(const Error& why) {
  if (health_) health_ = fail(EIO, "{}", why.text());
  progress_.notify_all();
}

Status Journal::write_blocks(uint64_t position, std::span<const Block> blocks) {
  const size_t before_wrap = std::min(blocks.size(), ring_blocks_ - (position % ring_blocks_));
  TRY(device_.write(location_of(position).block, std::as_bytes(blocks.first(before_wrap))));
  if (before_wrap < blocks.size()) {
    TRY(device_.write(location_of(0).block, std::as_bytes(blocks.subspan(before_wrap))));
  }
  return device_.flush();
}

// Nothing relies on the zeros. They make a sparse image or a thin volume allocate the ring now, and
// not while an fsync waits.
Status Journal::format() {
  const std::vector<Block> zeros(kMiB / kBlockBytes);
  for (uint64_t position = 0; position < ring_blocks_; position += zeros.size()) {
    TRY(write_blocks(position,
                     std::span(zeros).first(std::min(zeros.size(), ring_blocks_ - position))));
  }
  return move_tail({});
}

Status Journal::move_tail(Mark mark) {
  const JournalAnchor anchor{mark.position, mark.sequence, mark.previous_checksum};
  for (uint64_t copy = 0; copy < kJournalAnchorCopies; ++copy) {
    TRY(write_body(device_, filesystem_, {kMetadataDevice, anchor_ + copy}, anchor));
  }
  TRY(device_.flush());
  tail_ = mark;
  return {};
}

Result<Journal::Mark> Journal::read_anchor() {
  const auto first = read_body<JournalAnchor>(device_, filesystem_, {kMetadataDevice, anchor_});
  const auto second =
      read_body<JournalAnchor>(device_, filesystem_, {kMetadataDevice, anchor_ + 1});
  const bool use_second = second && (!first || second->position > first->position);
  const JournalAnchor anchor = TRY(use_second ? second : first);
  return Mark{anchor.position, anchor.sequence, anchor.previous_checksum};
}

Status Journal::read_blocks(uint64_t position, std::span<Block> blocks) {
  if (skips_bad_sectors_) {
    for (Block& block : blocks) {
      if (!device_.read(location_of(position++).block, block)) block = {};
    }
    return {};
  }
  while (!blocks.empty()) {
    const size_t count = std::min(blocks.size(), ring_blocks_ - (position % ring_blocks_));
    TRY(device_.read(location_of(position).block, std::as_writable_bytes(blocks.first(count))));
    blocks = blocks.subspan(count);
    position += count;
  }
  return {};
}

const JournalBlock* Journal::as_valid(const Block& block, uint64_t position) const {
  const auto& body = body_of<JournalBlock>(block);
  const bool valid = body.position == position && body.used_bytes <= body.payload.size() &&
                     verify_block(block, JournalBlock::kMagic, filesystem_, location_of(position));
  return valid ? &body : nullptr;
}

Status Journal::recover(absl::FunctionRef<Status(Bytes records)> replay) {
  durable_ = tail_ = TRY(read_anchor());
  std::vector<Block> window(kReadBlocks);
  ByteVector batch;
  for (Mark at = tail_;;) {
    const size_t index = (at.position - tail_.position) % window.size();
    if (index == 0) TRY(read_blocks(at.position, window));
    const JournalBlock* block = as_valid(window[index], at.position);
    if (block == nullptr || block->previous_checksum != at.previous_checksum) {
      head_ = durable_.position;
      last_sequence_ = durable_.sequence;
      return require_torn_at(at.position);
    }
    sanfs::append(batch, Bytes(block->payload).first(block->used_bytes));
    const BlockHeader& header = header_of(window[index]);
    at = {at.position + 1, header.sequence, header.checksum};
    if (at.position == block->batch_end) {
      TRY(replay(std::exchange(batch, {})));
      durable_ = at;
    }
  }
}

Status Journal::require_torn_at(uint64_t position) {
  std::vector<Block> window(kReadBlocks);
  for (uint64_t at = position, batch_end = 0; at <= std::max(position, batch_end);) {
    TRY(read_blocks(at, window));
    for (const Block& bytes : window) {
      const JournalBlock* block = as_valid(bytes, at++);
      if (block == nullptr) continue;
      if (block->batch_begin > position) {
        return damaged(location_of(position), "the journal goes on after it");
      }
      batch_end = block->batch_end;
    }
  }
  return {};
}

Status Journal::check_anchors() {
  for (uint64_t copy = 0; copy < kJournalAnchorCopies; ++copy) {
    TRY(read_body<JournalAnchor>(device_, filesystem_, {kMetadataDevice, anchor_ + copy}));
  }
  return {};
}

Status Journal::cut_at_damage() {
  if (!read_anchor()) return format();
  // Each batch that is well formed moves `durable_` on.
  skips_bad_sectors_ = true;
  std::ignore = recover(check_changes);
  const std::vector<Block> zeros(kReadBlocks);
  for (uint64_t at = durable_.position, end = tail_.position + ring_blocks_; at < end;
       at += zeros.size()) {
    TRY(write_blocks(at, std::span(zeros).first(std::min(zeros.size(), end - at))));
  }
  return {};
}

}  // namespace sanfs::mds
