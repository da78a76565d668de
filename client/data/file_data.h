// The contents of one file: its size, its layout, and the bytes that are not on the devices yet.
//
// Reading needs a shared lease and changing needs an exclusive one, which the caller holds.
//
// What a file's last block holds past the size means nothing, since a truncation or a crash may
// have left it. So whatever makes the file longer first zeroes the bytes that it skips there.
#pragma once

#include "client/data/range_lock.h"
#include "client/data/transfer.h"
#include "common/format/attributes.h"

namespace sanfs::client {

class FileData {
 public:
  // What one commit tells the server.
  struct Changes {
    uint64_t version = 0;
    uint64_t size = 0;
    Timestamp modified;
    Timestamp changed;
    std::vector<Extent> extents;
  };

  // Failures that no caller was waiting for. `fsync` and `close` report them.
  struct Losses {
    uint64_t count = 0;
    uint64_t reported = 0;
    Error last;
  };

  FileData(DataPath& path, InodeNumber inode);

  [[nodiscard]] InodeNumber inode() const { return inode_; }
  [[nodiscard]] FileOffset size() const { return size_; }
  [[nodiscard]] bool has_changes() const { return committed_version_ != version_; }
  [[nodiscard]] bool is_idle() const { return !has_changes() && background_.running() == 0; }
  Losses& losses() { return losses_; }

  // Rises whenever what was read before may have become wrong.
  [[nodiscard]] uint64_t version() const { return version_; }

  // Takes the server's word, at the start of a lease.
  void start(uint64_t size, const wire::Layout& layout);

  // Corrects the server's attributes by the changes that it has not been told.
  void amend(Attributes& attributes) const;

  // Short at the end of the file.
  Result<Slice> read(ByteRange range);

  // Appends if there is no `offset`. Returns where the bytes went.
  Result<ByteRange> write(std::optional<FileOffset> offset, const Slice& bytes);
  Status resize(FileOffset size);

  // Keeps a late commit from undoing a time that has been set since.
  void override_modified(Timestamp time);

  // Returns when the earlier writes to `range` are on the devices.
  Status write_back(ByteRange range = ByteRange::all());

  // The steps of a commit, in order, under `committing`.
  Mutex& committing() { return committing_; }
  [[nodiscard]] Changes begin_commit() const {
    return {version_, size_.value, modified_, changed_};
  }
  Status make_durable(Changes& changes);
  void mark_committed(uint64_t size, std::span<const Extent> extents);
  void end_commit(const Changes& changes) { committed_version_ = changes.version; }

  void return_spare_space();

  // Work that `settle` waits for.
  TaskGroup& background() { return background_; }

  // Waits until nothing is in flight, which needs the file to have no users.
  void settle();

  // Drops all that is cached, committed or not. Call right after `settle`.
  void forget();

  void note_loss(const Error& why);

 private:
  [[nodiscard]] BlockRange tail_to_zero(FileOffset up_to) const;
  void extend_to(FileOffset size);
  void mark_changed();
  void write_behind(ByteRange written);
  Status write_back_unit(BlockRange blocks);

  DataPath& path_;
  InodeNumber inode_;
  FileLayout layout_;
  DirtyBytes dirty_;
  std::set<AgNumber> written_ags_;
  FileOffset size_;
  FileOffset committed_size_;
  Timestamp modified_;
  Timestamp changed_;
  uint64_t version_ = 0;
  uint64_t committed_version_ = 0;
  size_t planning_writers_ = 0;
  Losses losses_;
  RangeLock io_lock_;
  Mutex committing_;
  TaskGroup background_;
};

}  // namespace sanfs::client
