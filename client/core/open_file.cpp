#include "client/core/open_file.h"

#include <absl/cleanup/cleanup.h>

#include "client/core/sequels.h"

namespace sanfs::client {

OpenFile::OpenFile(Session& session, Inode& file, Access access)
    : session_(session),
      file_(session.inodes.pin(file)),
      data_(*file.data),
      access_(access),
      losses_seen_(data_.losses().reported),
      evictions_seen_(data_.losses().evictions),
      read_ahead_(session.path, data_) {
  if (access_ == Access::kWrite) ++file_->writing_handles;
}

OpenFile::~OpenFile() {
  if (access_ == Access::kWrite) --file_->writing_handles;
  if (has_written_) data_.return_spare_space();
}

Result<std::vector<Slice>> OpenFile::read(ByteRange range) {
  const auto use = TRY(prepare(range, [] { return false; }));
  return read(use, range);
}

Result<Leases::Use> OpenFile::prepare(ByteRange range, absl::FunctionRef<bool()> for_writing_too) {
  return use([&] { return Portion{data_.needed_to_read(range), for_writing_too()}; });
}

Result<std::vector<Slice>> OpenFile::read(const Leases::Use& /*use*/, ByteRange range) {
  if (session_.path.pool != nullptr && range.begin == FileOffset())
    fetch_sequels(session_.path, session_.inodes, *file_);
  auto slices = TRY(read_ahead_.read(range));
  for (const Slice& slice : slices)
    session_.path.activity.note(file_->number, {.read_bytes = slice.size});
  return slices;
}

Result<ByteRange> OpenFile::write(const Write& write) {
  const auto use = TRY(prepare(write));
  return this->write(use, write);
}

Result<Leases::Use> OpenFile::prepare(const Write& write) {
  session_.write_behind.make_room();
  const auto needed = [&] {
    // A mapping's pages lie within the file, however short it is here, so they skip nothing.
    if (write.from_mapping && write.offset)
      return Portion{ByteRange::of(*write.offset, write.bytes.size), true};
    return Portion{data_.needed_to_write(write.offset, write.bytes.size), true};
  };
  return use(needed, write.from_mapping ? Leases::Purpose::kWriteBack : Leases::Purpose::kOrdinary);
}

Result<ByteRange> OpenFile::write(const Leases::Use& /*use*/, const Write& write) {
  Slice bytes = write.bytes;
  const FileOffset size = data_.size();
  if (write.from_mapping && file_->holding.readable.covers(ByteRange::from(size))) {
    bytes.size = std::min(bytes.size, size - std::min(size, write.offset.value_or(size)));
  }
  has_written_ = true;
  const Result<ByteRange> written = data_.write(write.offset, bytes);
  session_.write_behind.note_change(*file_);
  const ByteRange range = TRY(written);
  session_.path.activity.note(file_->number, {.written_bytes = range.length()});
  if (write.reach == Reach::kDevice) TRY(data_.write_back(range));
  if (write.reach == Reach::kDurable) TRY(commit());
  return range;
}

Result<uint64_t> OpenFile::copy_from(OpenFile& source, ByteRange range, FileOffset to,
                                     Reach reach) {
  uint64_t copied = 0;
  const Status outcome = [&]() -> Status {
    while (copied < range.length()) {
      const auto slices =
          TRY(source.read(ByteRange::of(range.begin + copied, kMiB).intersect(range)));
      if (slices.empty()) break;
      for (const Slice& slice : slices) {
        TRY(write({to + copied, slice, reach}));
        copied += slice.size;
      }
    }
    return {};
  }();
  if (copied == 0) TRY(outcome);
  return copied;
}

Status OpenFile::reshape(ByteRange range, Reshaping reshaping) {
  TRY(require_no_eviction());
  return session_.leases.use_alone(*file_, [&]() -> Status {
    const absl::Cleanup changed = [&] { session_.write_behind.note_change(*file_); };
    TRY(session_.write_behind.commit(*file_, false));
    if (reshaping.punches) TRY(data_.punch(range));
    if (reshaping.punches && reshaping.allocates) TRY(session_.write_behind.commit(*file_, false));
    if (reshaping.allocates) TRY(data_.allocate(range));
    if (reshaping.extends && range.end > data_.size()) TRY(data_.resize(range.end));
    return {};
  });
}

Result<FileOffset> OpenFile::seek(FileOffset offset, bool data) {
  const auto use = TRY(this->use([&] { return Portion{ByteRange::from(offset)}; }));
  return data_.seek(offset, data);
}

// Taking the lease makes any other client commit what it has written.
Status OpenFile::sync() {
  const auto use = TRY(this->use([] { return kReadingAll; }));
  return commit();
}

Status OpenFile::commit() {
  TRY(session_.write_behind.commit(*file_, true));
  return check_losses();
}

Status OpenFile::check_losses() {
  if (data_.has_changes()) TRY(session_.path.server.health());
  FileData::Losses& losses = data_.losses();
  if (losses_seen_ == losses.count) return require_no_eviction();
  losses_seen_ = losses.reported = losses.count;
  return fail(losses.last);
}

// What a program wrote or locked through it is gone, so nothing that it does next can be right.
Status OpenFile::require_no_eviction() const {
  return data_.losses().evictions == evictions_seen_ ? Status() : fail(EIO);
}

Result<Leases::Use> OpenFile::use(absl::FunctionRef<Portion()> needed, Leases::Purpose purpose) {
  TRY(require_no_eviction());
  Result<Leases::Use> held = session_.leases.use(*file_, needed, purpose);
  TRY(require_no_eviction());
  return held;
}

}  // namespace sanfs::client
