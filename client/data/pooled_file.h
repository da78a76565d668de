#pragma once

#include "client/data/transfer.h"
#include "client/pool/pool.h"

namespace sanfs::client {

// One file's reads through the pool.
//
// It remembers the master of each block, whose name stands for what the block holds for as long as
// this client keeps its lease there. Where the client may write, the manager has no record, and
// the masters are in this object's care: it notes what is written, and sends that to them before
// it hands them back.
class PooledFile {
 public:
  PooledFile(DataPath& path, FileLayout& layout, const Holding& holding)
      : path_(path), pool_(*path.pool), layout_(layout), holding_(holding) {}

  // As `read_blocks`, but the caller holds the lock on all of each block of the pool.
  Status read(BlockRange blocks, FileOffset size, const Buffer& into);

  void adopt(const Master& master) { known_.try_emplace(master.name.offset, master); }
  // Before they go to the devices. They lie in one block.
  void note_written(const DirtyBytes& written);
  void forget(ByteRange range);
  // Both need all changes to have been committed.
  void send_changes(ByteRange range);
  [[nodiscard]] std::vector<Master> masters_in_care(ByteRange range) const;

 private:
  struct Known {
    Master master;
    BlockChanges changes;
  };
  // A part of a block, and where it is wanted.
  struct Wanted {
    ByteRange block;
    ByteRange part;
    Buffer into;
  };

  Status read_part(const Wanted& wanted);
  Status read_device(const Wanted& wanted);
  [[nodiscard]] std::optional<Master> master_of(ByteRange block) const;
  bool is_worth_keeping(const Wanted& wanted);
  // True if this client is to make the master.
  bool locate(ByteRange block, bool claims, const Place& failed);
  Status make_master(const Wanted& wanted, bool is_claimed);
  void remember(const Master& master);

  DataPath& path_;
  Pool& pool_;
  FileLayout& layout_;
  const Holding& holding_;
  std::map<FileOffset, Known> known_;
  ByteRanges located_;
  std::map<FileOffset, uint64_t> missed_bytes_;  // By block, since `misses_since_`.
  Instant misses_since_;
};

}  // namespace sanfs::client
