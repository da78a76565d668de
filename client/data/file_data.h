// The contents of one file: its size, its layout, and the bytes that are not on the devices yet.
//
// The caller holds the lease that `needed_to_read` or `needed_to_write` names, and for any other
// change the whole file, alone. Other clients may be writing elsewhere in the file, so the size
// here is only the least that it can be, unless the lease reaches from there to the end.
//
// What a file's last block holds past the size means nothing, since a truncation or a crash may
// have left it. So whatever makes the file longer first zeroes the bytes that it skips there.
#pragma once

#include "client/data/pooled_file.h"
#include "client/data/range_lock.h"
#include "client/data/transfer.h"
#include "common/format/attributes.h"

namespace sanfs::client {

class FileData {
 public:
  // What one commit tells the server.
  struct Changes {
    uint64_t count = 0;
    uint64_t size = 0;
    std::optional<Timestamp> modified;
    std::optional<std::string> head;  // All of a tiny file, which then needs no writing back.
    std::vector<Extent> extents;
  };

  // Failures that no caller was waiting for. `fsync` and `close` report them.
  struct Losses {
    uint64_t count = 0;
    uint64_t reported = 0;
    uint64_t evictions = 0;  // A descriptor that was open at one is of no further use.
    Error last;
  };

  FileData(DataPath& path, InodeNumber inode, const Holding& holding, const Attributes& attributes);

  [[nodiscard]] InodeNumber inode() const { return inode_; }
  [[nodiscard]] FileOffset size() const { return size_; }
  [[nodiscard]] const Holding& holding() const { return holding_; }
  [[nodiscard]] bool has_changes() const { return committed_count_ != change_count_; }
  [[nodiscard]] bool only_overwrites() const {
    return size_ == committed_size_ && layout_.is_settled();
  }
  [[nodiscard]] bool is_idle() const { return !has_changes() && background_.running() == 0; }
  Losses& losses() { return losses_; }

  // Rises whenever what was read before may have become wrong.
  [[nodiscard]] uint64_t version() const { return version_; }

  // Takes the server's word, with each grant. `afresh` if no range was held until now.
  void learn(uint64_t size, const wire::Layout& layout, bool afresh);

  [[nodiscard]] Progress progress() const;
  // Null unless this client is in the pool.
  PooledFile* pooled();
  // For a client that is about to stop writing `range`, and has committed.
  void update_masters(ByteRange range);
  [[nodiscard]] std::vector<Master> masters_in_care(ByteRange range) const;

  [[nodiscard]] ByteRange needed_to_read(ByteRange range) const;
  [[nodiscard]] ByteRange needed_to_write(std::optional<FileOffset> offset, size_t size) const;

  // Short at the end of the file.
  Result<Slice> read(ByteRange range);

  // Appends if there is no `offset`. Returns where the bytes went.
  Result<ByteRange> write(std::optional<FileOffset> offset, const Slice& bytes);

  // The first byte from `offset` on that is data, or is in a hole. ENXIO if there is none.
  Result<FileOffset> seek(FileOffset offset, bool data);

  // These need all changes to have been committed; `resize` only if `must_commit_to_resize`.
  Status resize(FileOffset size);
  Status allocate(ByteRange range, bool only_moves = false);
  Status punch(ByteRange range);
  [[nodiscard]] bool must_commit_to_resize(FileOffset size) const {
    return size <= size_ && layout_.may_have_unwritten();
  }

  // For a program that works on the blocks where they lie. It may write them once this has
  // returned.
  Result<Few<FileLayout::Run>> locate(BlockRange blocks);
  [[nodiscard]] const Striping& striping() const { return layout_.striping(); }

  // Keeps a late commit from undoing a time that is being set.
  void forget_modified() { modified_.reset(); }

  // Returns when the earlier writes to `range` are on the devices.
  Status write_back(ByteRange range = ByteRange::all());

  // The steps of a commit, in order, under `committing`.
  Mutex& committing() { return committing_; }
  Changes begin_commit();
  Status make_durable(Changes& changes);
  void mark_committed(uint64_t size, std::span<const Extent> extents);
  void end_commit(const Changes& changes);
  void stop_using_head() { may_use_head_ = false; }

  // If a durable commit was this client's last word to the server, another adds nothing for now.
  struct Synced {
    uint64_t messages = 0;
    std::optional<Timestamp> modified;
  };
  void note_synced(Synced synced) { synced_ = synced; }
  [[nodiscard]] bool is_synced_but_for_overwrites() const;

  void return_spare_space();

  // Work that `settle` waits for.
  TaskGroup& background() { return background_; }

  // Waits until nothing is in flight, which needs the file to have no users.
  void settle();

  // Drops what is cached of `range`, committed or not. Call right after `settle`.
  void forget(ByteRange range);

  void note_loss(const Error& why);
  void note_eviction(const Error& why);

  // A server that has restarted must know who may overwrite a file, so that waits for this step.
  void overwrite_after(uint64_t step) { overwrites_after_ = step; }

 private:
  template <class Request>
  Status change_layout(ByteRange range, Request request);

  [[nodiscard]] ByteRange skipped_in_tail(FileOffset up_to) const;
  [[nodiscard]] BlockRange tail_to_zero(FileOffset up_to) const;
  void forget_masters(ByteRange range);
  void doubt_masters();
  void put_zeros(ByteRange range);
  void extend_to(FileOffset size);
  void mark_changed();
  void write_behind(ByteRange written);
  void promise_dirty(BlockRange blocks);
  Status prepare_to_overwrite(BlockRange blocks);
  Status write_back_unit(BlockRange blocks);

  DataPath& path_;
  InodeNumber inode_;
  const Holding& holding_;
  FileLayout layout_;
  FileCharges charges_;
  std::unique_ptr<PooledFile> pooled_;
  DirtyBytes dirty_;
  std::set<AgNumber> written_ags_;
  FileOffset size_;
  FileOffset committed_size_;
  bool tail_is_unsafe_ = false;  // The zeros that follow the committed size could not be written.
  std::optional<Timestamp> modified_;
  std::optional<Synced> synced_;
  bool may_use_head_ = true;
  bool has_doubts_ = false;  // Then it does without the pool.
  uint64_t version_ = 0;
  uint64_t overwrites_after_ = 0;
  uint64_t change_count_ = 0;
  uint64_t committed_count_ = 0;
  uint64_t last_unit_ = 0;  // In which the last write ended.
  size_t planning_writers_ = 0;
  Losses losses_;
  RangeLock io_lock_;
  Mutex committing_;
  TaskGroup background_;
};

}  // namespace sanfs::client
