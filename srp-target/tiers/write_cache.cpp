#include "srp-target/tiers/write_cache.h"

#include <algorithm>

namespace sanfs::target {
namespace {

// In an entry, for blocks that are dirty no more.
constexpr auto kNowhere = Range<WriteCache::Place>::all().end;
// With the two pieces of the map that it may make.
constexpr uint64_t kEntryMemoryBytes = 200;

constexpr size_t kRecordEntries = 256;
constexpr uint64_t kRecordBlocks = 2 * kMiB / kBlockBytes;
// A writer may have to wait for a whole batch.
constexpr size_t kBatchEntries = 1024;
constexpr uint64_t kBatchBlocks = 64 * kMiB / kBlockBytes;

}  // namespace

void WriteCache::Record::add(const Entry& entry) {
  entries.push_back(entry);
  blocks += entry.count;
  least = std::min(least, entry.place.get());
}

WriteCache::WriteCache(Flash& flash, std::string prefix, Range<BlockAddress> area,
                       uint64_t memory_bytes)
    : flash_(flash),
      prefix_(std::move(prefix)),
      area_(area),
      most_entries_(memory_bytes / kEntryMemoryBytes) {}

Status WriteCache::load(Records& records) {
  for (const auto& [number, value] : TRY(records.read(prefix_))) {
    if (number.size() != sizeof(uint64_t) || value.size() % sizeof(Entry) != 0)
      return fail(EIO, "the map of the flash is damaged");
    last_number_ = view_as<Big<uint64_t>>(text_bytes(number));
    Record& record = committed_.emplace_back(last_number_);
    for (Bytes rest = text_bytes(value); const auto* entry = consume<Entry>(rest);) {
      record.add(*entry);
      apply(*entry);
      if (entry->place.get() != kNowhere)
        head_ = std::max(head_, entry->place.get() + entry->count);
    }
  }
  find_tail();
  return {};
}

double WriteCache::usage(uint64_t more_blocks) const {
  return std::max(
      static_cast<double>(head_ - tail_ + more_blocks) / static_cast<double>(capacity()),
      static_cast<double>(entries_ + storing_.size()) / static_cast<double>(most_entries_));
}

template <class Span, class Step>
Status WriteCache::transfer(Place place, Span memory, Step step) {
  const uint64_t slot = place.value % capacity();
  const Span before_wrap = piece_of(memory, 0, (capacity() - slot) * kBlockBytes);
  TRY((flash_.*step)(area_.begin + slot, before_wrap));
  if (before_wrap.size() == memory.size()) return {};
  return (flash_.*step)(area_.begin, memory.subspan(before_wrap.size()));
}

Result<WriteCache::Place> WriteCache::store(Bytes from) {
  const Place place = std::exchange(head_, head_ + (from.size() / kBlockBytes));
  storing_.insert(place);
  TRY(transfer(place, from, &Flash::write));
  return place;
}

Status WriteCache::read(Place place, MutableBytes into) {
  return transfer(place, into, &Flash::read);
}

void WriteCache::apply(const Entry& entry) {
  ++entries_;
  entry.place.get() == kNowhere ? dirty_.erase(entry.range())
                                : dirty_.assign(entry.range(), entry.place);
}

void WriteCache::append(const Entry& entry) {
  if (pending_.empty() || pending_.back().entries.size() >= kRecordEntries ||
      pending_.back().blocks >= std::min(kRecordBlocks, capacity() / 8)) {
    pending_.emplace_back(++last_number_);
  }
  pending_.back().add(entry);
  apply(entry);
}

void WriteCache::map(VolumeRange range, Place place) {
  storing_.erase(place);
  append({range.begin, range.length(), place});
}

void WriteCache::unmap(VolumeRange range) {
  if (dirty_.overlaps(range)) append({range.begin, range.length(), kNowhere});
}

void WriteCache::begin_commit(Records::Changes& changes) {
  committing_.append_range(std::exchange(pending_, {}));
  for (const Record& record : committing_)
    changes[prefix_ + key_part(record.number)] = as_text(std::as_bytes(std::span(record.entries)));
}

void WriteCache::end_commit() {
  for (Record& record : std::exchange(committing_, {})) committed_.push_back(std::move(record));
}

std::vector<VolumeRange> WriteCache::drop_uncommitted() {
  std::vector<VolumeRange> doubtful;
  committing_.append_range(std::exchange(pending_, {}));
  for (const Record& record : std::exchange(committing_, {})) {
    entries_ -= record.entries.size();
    for (const Entry& entry : record.entries) doubtful.push_back(entry.range());
  }
  return doubtful;
}

Few<WriteCache::Dirty::Piece> WriteCache::left_of(VolumeRange range, Place place) const {
  Few<Dirty::Piece> left;
  if (place == kNowhere) return left;
  for (const Dirty::Piece& piece : dirty_.find(range)) {
    if (piece.value == place + (piece.range.begin - range.begin)) left.push_back(piece);
  }
  return left;
}

WriteCache::Batch WriteCache::oldest() const {
  Batch batch;
  size_t entries = 0;
  uint64_t blocks = 0;
  while (batch.records < committed_.size() && entries < kBatchEntries &&
         blocks < std::min(kBatchBlocks, capacity() / 3)) {
    const Record& record = committed_[batch.records++];
    entries += record.entries.size();
    blocks += record.blocks;
    for (const Entry& entry : record.entries) {
      for (const auto& [range, place] : left_of(entry.range(), entry.place))
        batch.dirty.assign(range, place);
    }
  }
  return batch;
}

Records::Changes WriteCache::erasure_of(const Batch& batch) const {
  Records::Changes changes;
  for (size_t index = 0; index < batch.records; ++index)
    changes[prefix_ + key_part(committed_[index].number)] = std::nullopt;
  return changes;
}

void WriteCache::retire(const Batch& batch) {
  for (const auto& [range, place] : batch.dirty.find()) {
    for (const auto& piece : left_of(range, place)) dirty_.erase(piece.range);
  }
  for (size_t count = 0; count < batch.records; ++count) {
    entries_ -= committed_.front().entries.size();
    committed_.pop_front();
  }
  find_tail();
}

void WriteCache::find_tail() {
  tail_ = storing_.empty() ? head_ : *storing_.begin();
  for (const Record& record : committed_) tail_ = std::min(tail_, record.least);
  for (const auto* records : {&committing_, &pending_}) {
    for (const Record& record : *records) tail_ = std::min(tail_, record.least);
  }
}

}  // namespace sanfs::target
