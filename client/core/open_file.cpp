#include "client/core/open_file.h"

namespace sanfs::client {

OpenFile::OpenFile(Session& session, Inode& file)
    : session_(session),
      file_(session.inodes.pin(file)),
      data_(*file.data),
      losses_seen_(data_.losses().reported),
      read_ahead_(session.path, data_) {}

OpenFile::~OpenFile() {
  if (has_written_) data_.return_spare_space();
}

Result<std::vector<Slice>> OpenFile::read(FileOffset offset, size_t size) {
  const auto use = TRY(session_.leases.use(*file_, Lease::kShared));
  return read_ahead_.read(ByteRange::of(offset, size));
}

Status OpenFile::write(std::optional<FileOffset> offset, const Slice& bytes, Reach reach) {
  session_.write_behind.make_room();
  const auto use = TRY(session_.leases.use(*file_, Lease::kExclusive));
  has_written_ = true;
  const Result<ByteRange> written = data_.write(offset, bytes);
  session_.write_behind.note_change(*file_);
  const ByteRange range = TRY(written);
  if (reach == Reach::kDevice) return data_.write_back(range);
  if (reach == Reach::kDurable) return commit();
  return {};
}

// Taking the lease makes any other client commit what it has written.
Status OpenFile::sync() {
  const auto use = TRY(session_.leases.use(*file_, Lease::kShared));
  return commit();
}

Status OpenFile::commit() {
  TRY(session_.write_behind.commit(*file_, true));
  return check_losses();
}

Status OpenFile::check_losses() {
  if (data_.has_changes()) TRY(session_.path.server.connected());
  FileData::Losses& losses = data_.losses();
  if (losses_seen_ == losses.count) return {};
  losses_seen_ = losses.reported = losses.count;
  return fail(losses.last);
}

}  // namespace sanfs::client
