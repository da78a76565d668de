#include "client/pool/block.h"

#include "common/base/hash.h"

namespace sanfs::client {
namespace {

using Checksums = std::vector<Big<uint32_t>>;

MutableBytes room_of(BlockHeader& header) { return std::as_writable_bytes(std::span(&header, 1)); }

// Copies out the checksums, and `pages` with them.
Result<Checksums> read_verified(PoolMemory& memory, Master& master, FileOffset from,
                                MutableBytes pages) {
  const BlockName& name = master.name;
  BlockHeader header;
  Checksums checksums(blocks_for(name.length));
  const MutableBytes table = std::as_writable_bytes(std::span(checksums));
  const std::array<PoolMemory::Piece, 3> pieces{
      {{BlockHeader::offset_of(master.place.slot), room_of(header)},
       {master.place.offset + name.length, table},
       {master.place.offset + (from - name.offset), pages}}};
  TRY(memory.read(std::span(pieces).first(pages.empty() ? 2 : 3)));

  if (header.label.name() != name || (header.state & BlockHeader::kValid) == 0) return fail(ENOENT);
  if ((header.state & BlockHeader::kForwards) != 0) {
    master.place = {header.next_member, header.next_slot, header.next_offset};
    return fail(EREMOTE);
  }
  if ((header.state & BlockHeader::kLocked) != 0) return fail(EBUSY);
  if (header.label.checksum != BlockLabel::of(name, table).checksum) return fail(ENOENT);
  for (size_t at = 0; at < pages.size(); at += kBlockBytes) {
    if (crc32c(piece_of(pages, at, kBlockBytes)) !=
        checksums.at((from + at - name.offset) / kBlockBytes))
      return fail(ENOENT);
  }
  if (header.was_read == 0) {
    TRY(memory.write(BlockHeader::offset_of(master.place.slot) + offsetof(BlockHeader, was_read),
                     packed_bytes(uint8_t{1})));
  }
  return checksums;
}

Status swap_state(PoolMemory& memory, const Place& place, uint64_t expected, uint64_t desired) {
  const uint64_t found =
      TRY(memory.compare_and_swap(BlockHeader::offset_of(place.slot), expected, desired));
  return found == expected ? Status() : fail(EBUSY);
}

// Of the block with these changes. A page that changes only in part has to be read for that.
Result<Checksums> new_checksums(PoolMemory& memory, Master& master, const BlockChanges& changes) {
  Checksums checksums = TRY(read_verified(memory, master, master.name.offset, {}));
  const ByteRange span = changes.span().widened(kBlockBytes);
  for (FileOffset at = span.begin; at < span.end; at = at + kBlockBytes) {
    const ByteRange page = ByteRange::of(at, kBlockBytes).intersect(master.name.bytes());
    if (!changes.overlaps(page)) continue;
    ByteVector bytes(page.length());
    if (!changes.covers(page)) TRY(read_verified(memory, master, at, bytes));
    for (const auto& [range, buffer] : changes.find(page))
      std::ranges::copy(buffer.first(range.length()), &bytes[range.begin - at]);
    checksums.at((at - master.name.offset) / kBlockBytes) = crc32c(bytes);
  }
  return checksums;
}

}  // namespace

BlockLabel BlockLabel::of(const BlockName& name, Bytes page_checksums) {
  BlockLabel label{name.inode, name.offset, name.version, name.length, crc32c(page_checksums)};
  label.checksum = crc32c(packed_bytes(label));
  return label;
}

BlockLabel seal(const BlockName& name, Bytes data, MutableBytes body) {
  Checksums checksums;
  checksums.reserve(blocks_for(data.size()));
  for (size_t at = 0; at < data.size(); at += kBlockBytes)
    checksums.emplace_back(crc32c(piece_of(data, at, kBlockBytes)));
  const Bytes table = std::as_bytes(std::span(checksums));
  std::ranges::copy(table, std::ranges::copy(data, body.begin()).out);
  return BlockLabel::of(name, table);
}

Status read_block(PoolMemory& memory, Master& master, FileOffset from, MutableBytes into) {
  TRY(read_verified(memory, master, from, into));
  return {};
}

Status patch_block(PoolMemory& memory, Master& master, const BlockChanges& changes,
                   uint64_t version) {
  const Checksums checksums = TRY(new_checksums(memory, master, changes));
  const Bytes table = std::as_bytes(std::span(checksums));
  const auto& [name, place] = master;
  const uint64_t unlocked = BlockHeader::state_of(name, BlockHeader::kUsableMaster);
  TRY(swap_state(memory, place, unlocked, unlocked | BlockHeader::kLocked));

  for (const auto& [range, buffer] : changes.find())
    TRY(memory.write(place.offset + (range.begin - name.offset), buffer.first(range.length())));
  TRY(memory.write(place.offset + name.length, table));
  BlockName renamed = name;
  renamed.version = version;
  TRY(memory.write(BlockHeader::offset_of(place.slot) + offsetof(BlockHeader, label),
                   packed_bytes(BlockLabel::of(renamed, table))));
  TRY(unlock_block(memory, master, renamed));
  master.name = renamed;
  return {};
}

Status unlock_block(PoolMemory& memory, const Master& master, const BlockName& new_name) {
  return swap_state(
      memory, master.place,
      BlockHeader::state_of(master.name, BlockHeader::kUsableMaster | BlockHeader::kLocked),
      BlockHeader::state_of(new_name, BlockHeader::kUsableMaster));
}

}  // namespace sanfs::client
