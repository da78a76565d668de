#include "client/data/pooled_file.h"

namespace sanfs::client {
namespace {

constexpr size_t kMostKnownMasters = 65536;
constexpr int kMostTries = 3;
// Small reads go to the device by themselves, until they have cost about as much as the block
// would.
constexpr uint64_t kCostOfSmallRead = 16 * kKiB;
constexpr uint64_t kWorthwhileDivisor = 4;
constexpr Duration kMemoryOfMisses = 2s;

// Of a map by offset: those that `range` touches.
auto blocks_in(auto& known, ByteRange range) {
  if (range.empty()) return std::ranges::subrange(known.end(), known.end());
  return std::ranges::subrange(
      known.lower_bound(range.begin - (range.begin.value % kPoolBlockBytes)),
      known.lower_bound(range.end));
}

}  // namespace

Status PooledFile::read(BlockRange blocks, FileOffset size, const Buffer& into) {
  const ByteRange bytes = bytes_of(blocks).intersect({{}, size});
  absl::InlinedVector<Wanted, 2> parts;
  for (FileOffset at = bytes.widened(kPoolBlockBytes).begin; at < bytes.end;
       at = at + kPoolBlockBytes) {
    const ByteRange block = ByteRange::of(at, kPoolBlockBytes).intersect({{}, size});
    const ByteRange part = block.intersect(bytes);
    parts.push_back({block, part, into + (part.begin - bytes.begin)});
  }
  return for_each_at_once(path_.loop, parts, std::bind_front(&PooledFile::read_part, this));
}

Status PooledFile::read_part(const Wanted& wanted) {
  const ByteRange block = wanted.block;
  if (!holding_.readable.covers(block)) return read_device(wanted);
  TRY(layout_.fetch(blocks_of(block)));
  if (!layout_.has_place(blocks_of(block)))
    return read_blocks(path_, layout_, blocks_of(wanted.part), wanted.into);

  Place failed;
  std::optional<bool> keeps;
  for (int tries = 0; tries < kMostTries; ++tries) {
    if (std::optional<Master> master = master_of(block); master && master->place != failed) {
      failed = master->place;
      if (pool_.read(*master, wanted.part.begin, wanted.into.first(wanted.part.length()))) {
        if (master->place != failed) remember(*master);
        return {};
      }
    }
    if (!keeps) keeps = is_worth_keeping(wanted);
    if (holding_.writable.overlaps(block))
      return *keeps ? make_master(wanted, false) : read_device(wanted);
    if (!path_.server.is_connected() || (!*keeps && located_.covers(block))) break;
    if (locate(block, *keeps, failed)) return make_master(wanted, true);
  }
  return read_device(wanted);
}

Status PooledFile::read_device(const Wanted& wanted) {
  pool_.count_device_read(wanted.part.length());
  return read_blocks(path_, layout_, blocks_of(wanted.part), wanted.into);
}

std::optional<Master> PooledFile::master_of(ByteRange block) const {
  const auto found = known_.find(block.begin);
  if (found == known_.end() || found->second.master.name.bytes() != block ||
      !found->second.changes.empty())
    return std::nullopt;
  return found->second.master;
}

// Whoever reads the start of a file is likely to go on.
bool PooledFile::is_worth_keeping(const Wanted& wanted) {
  const uint64_t enough = wanted.block.length() / kWorthwhileDivisor;
  const uint64_t cost = std::max(wanted.part.length(), kCostOfSmallRead);
  if (wanted.part.begin == FileOffset() || cost >= enough) return true;
  if (path_.loop.now() > misses_since_ + kMemoryOfMisses) {
    missed_bytes_.clear();
    misses_since_ = path_.loop.now();
  }
  return (missed_bytes_[wanted.block.begin] += cost) >= enough;
}

bool PooledFile::locate(ByteRange block, bool claims, const Place& failed) {
  wire::Locate request;
  request.set_inode(raw(layout_.inode()));
  request.set_offset(block.begin.value);
  request.set_length(block.length());
  request.set_claims(claims);
  if (failed.exists()) to_wire(failed, request.mutable_failed());
  // The answer may be older than a lease that is granted meanwhile.
  const ByteRange leased = holding_.readable.piece_around(block.begin);
  const auto reply = path_.server.call(request);
  if (!reply) return false;
  located_.assign(ByteRange::of(block.begin, kLocatedBytes).intersect(leased));
  for (const wire::Master& sent : reply->masters()) {
    const Master master = from_wire(sent);
    const ByteRange bytes = master.name.bytes();
    if (bytes.intersect(leased) == bytes && !holding_.writable.overlaps(bytes)) remember(master);
  }
  return reply->is_claimed();
}

// A master that is only made again keeps its version, and so its secondaries.
Status PooledFile::make_master(const Wanted& wanted, bool is_claimed) {
  const ByteRange block = wanted.block;
  const bool is_whole = wanted.part == block;
  const Buffer buffer =
      is_whole ? wanted.into : path_.buffers.allocate(round_up(block.length(), kBlockBytes));
  const std::optional<Master> lost = master_of(block);
  Master master{{layout_.inode(), block.begin, static_cast<uint32_t>(block.length()),
                 lost ? lost->name.version : pool_.new_version()}};
  Status read = read_device({block, block, buffer});
  if (read) master = pool_.keep(master.name, buffer.first(block.length()));
  if (master.place.exists()) remember(master);
  if (is_claimed) {
    wire::NoteMasters notice;
    to_wire(master, notice.add_made());
    path_.server.notify(notice);
  }
  if (is_whole) return read;
  if (!read) return read_device(wanted);  // A bad sector elsewhere must not spoil this read.
  std::memcpy(wanted.into.data(), buffer.data() + (wanted.part.begin - block.begin),
              wanted.part.length());
  return {};
}

void PooledFile::remember(const Master& master) {
  if (known_.size() >= kMostKnownMasters) forget(ByteRange::all());
  known_[master.name.offset] = {master};
}

// A block that has mostly changed is not worth the memory. Nor is any, once that is short.
void PooledFile::note_written(const DirtyBytes& written) {
  const auto touched = blocks_in(known_, written.span());
  if (touched.empty()) return;
  auto& [master, changes] = touched.begin()->second;
  if (written.span().end > master.name.bytes().end || path_.pool_changes.exhausted() ||
      changes.total_length() + written.total_length() > kPoolBlockBytes / 2)
    return forget(written.span());
  for (const auto& [range, buffer] : written.find()) {
    const Buffer copy = Buffer::allocate(range.length());
    copy.charge_to(path_.pool_changes);
    std::memcpy(copy.data(), buffer.data(), range.length());
    changes.assign(range, copy);
  }
}

void PooledFile::forget(ByteRange range) {
  const auto touched = blocks_in(known_, range);
  known_.erase(touched.begin(), touched.end());
  located_.erase(range);
}

void PooledFile::send_changes(ByteRange range) {
  std::vector<Known> changed;
  for (auto& [offset, known] : blocks_in(known_, range)) {
    if (!known.changes.empty()) changed.push_back(known);
  }
  std::ignore = for_each_at_once(path_.loop, changed, [&](Known& known) -> Status {
    forget(known.master.name.bytes());
    if (pool_.patch(known.master, known.changes)) remember(known.master);
    return {};
  });
}

std::vector<Master> PooledFile::masters_in_care(ByteRange range) const {
  std::vector<Master> masters;
  for (const auto& [offset, known] : blocks_in(known_, range)) {
    if (masters.size() == kMostMastersHandedOver) break;
    if (known.changes.empty() && holding_.writable.covers(known.master.name.bytes()))
      masters.push_back(known.master);
  }
  return masters;
}

}  // namespace sanfs::client
