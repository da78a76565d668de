// The commands that reach the blocks.

#include "srp-target/scsi/commands.h"

namespace sanfs::target {
namespace {

using srp::refuse;

constexpr Byte kForceUnitAccess = 0x08;

struct UnmapHeader {
  Big<Short> length;
  Big<Short> ranges_bytes;
  Big<Word> unused;
};

struct UnmapRange {
  Big<uint64_t> first;
  Big<Word> count;
  Big<Word> unused;
};

Result<VolumeRange> checked(const Task& task, uint64_t first, uint64_t count) {
  const uint64_t size = task.unit->space().block_count();
  if (first > size || count > size - first) return refuse(Refusal::kOutOfRange);
  return VolumeRange::of(VolumeBlock(first), count);
}

// The top three bits of the operation say how long the CDB is.
bool has_six_bytes(const Task& task) { return task.cdb[0] >> 5 == 0; }

Result<VolumeRange> addressed_by(const Task& task) {
  if (has_six_bytes(task))
    return checked(task, task.field<Word>(0) & 0x1fffff, task.cdb[4] == 0 ? 256 : task.cdb[4]);
  if (task.cdb[0] >> 5 == 4) return checked(task, task.field<uint64_t>(2), task.field<Word>(10));
  return checked(task, task.field<Word>(2),
                 task.cdb[0] >> 5 == 5 ? task.field<Word>(6) : task.field<Short>(7));
}

Result<VolumeRange> transfer_of(const Task& task) {
  const VolumeRange range = TRY(addressed_by(task));
  if (range.length() > kLargestTransferBlocks) return refuse(Refusal::kBadField);
  return range;
}

Status flush_if_forced(const Task& task) {
  if (has_six_bytes(task) || (task.cdb[1] & kForceUnitAccess) == 0) return {};
  return task.unit->flush(task.nexus);
}

}  // namespace

Status read_capacity(Task& task) {
  constexpr Byte kHasUnmap = 0x80;
  const uint64_t last = task.unit->space().block_count() - 1;
  if (task.cdb[0] == raw(srp::Operation::kReadCapacity10)) {
    return task.data.deliver(
        Answer().add(Word(std::min<uint64_t>(last, UINT32_MAX)), Word{kBlockBytes}).bytes());
  }
  return task.answer(packed_bytes(srp::Capacity16{last, kBlockBytes, 0, kHasUnmap}),
                     task.field<Word>(10));
}

Status read_blocks(Task& task) {
  const VolumeRange range = TRY(transfer_of(task));
  if (range.empty()) return {};
  const size_t size = range.length() * kBlockBytes;
  const Buffer buffer = task.data.allocate(size);
  TRY(flush_if_forced(task));
  TRY(task.unit->space().read(range.begin, buffer.first(size)));
  if (task.is_aborted) return refuse(Refusal::kAborted);
  return task.data.deliver(buffer.first(size));
}

Status write_blocks(Task& task) {
  const VolumeRange range = TRY(transfer_of(task));
  if (range.empty()) return {};
  const size_t size = range.length() * kBlockBytes;
  const Buffer buffer = task.data.allocate(size);
  TRY(task.data.fetch(buffer.first(size)));
  TRY(task.unit->write(task,
                       [&] { return task.unit->space().write(range.begin, buffer.first(size)); }));
  return flush_if_forced(task);
}

Status synchronize_cache(Task& task) {
  TRY(addressed_by(task));
  return task.unit->flush(task.nexus);
}

Status unmap(Task& task) {
  ByteVector list(task.field<Short>(7));
  if (list.empty()) return {};
  TRY(task.data.fetch(list));
  Bytes rest = list;
  const auto* header = consume<UnmapHeader>(rest);
  if (header == nullptr) return refuse(Refusal::kBadListLength);
  rest = piece_of(rest, 0, header->ranges_bytes);
  std::vector<VolumeRange> ranges;
  uint64_t blocks = 0;
  while (const auto* range = consume<UnmapRange>(rest)) {
    ranges.push_back(TRY(checked(task, range->first, range->count)));
    blocks += range->count;
  }
  if (ranges.size() > kMostUnmapRanges || blocks > kMostUnmapBlocks)
    return refuse(Refusal::kBadParameter);
  for (const VolumeRange range : ranges) {
    TRY(task.unit->write(task, [&] { return task.unit->space().discard(range); }));
  }
  return {};
}

}  // namespace sanfs::target
