// Where a file's blocks lie, as far as this client knows, and where its new blocks will.
//
// A new block is first *planned*, as a guess that keeps the file in one piece; then *promised*,
// when a write is accepted, so that no later step can run out of space; then *mapped*, once its
// data is on the device; and at last committed. Only mapped blocks are ever read or told to the
// server, so no one sees what a block held before. An *unwritten* block is one that the file owns
// already, and so it goes straight to being mapped.
//
// Until the first block is mapped, it reads as the *head*, which the server keeps in the file's
// record. That is all that a tiny file has.
//
// Only what lies under a lease is known, since others may change the rest.
#pragma once

#include "client/data/data_path.h"
#include "common/format/striping.h"
#include "common/protocol/lease.h"

namespace sanfs::client {

class FileLayout {
 public:
  // Blocks that are neighbours both in the file and on an AG.
  struct Run {
    BlockRange blocks;
    Location location;
  };

  FileLayout(DataPath& path, InodeNumber inode, const Holding& holding)
      : path_(path), inode_(inode), holding_(holding) {}

  [[nodiscard]] const Striping& striping() const { return striping_; }

  // Takes in the server's word on the parts that are not known yet.
  void learn(const wire::Layout& layout) { learn(layout, {}, holding_.readable); }
  [[nodiscard]] bool knows(BlockRange blocks) const;
  Status fetch(BlockRange blocks);

  // These need the blocks to be known.
  [[nodiscard]] std::vector<Run> mapped(BlockRange blocks) const;
  [[nodiscard]] std::vector<Run> writable(BlockRange blocks) const;
  [[nodiscard]] const std::string& head() const { return head_; }
  void set_head(std::string bytes) { head_ = std::move(bytes); }
  [[nodiscard]] bool has_no_blocks() const {
    return knows_all() && mapped_.empty() && unwritten_.empty();
  }

  // The first byte of `bytes` whose block is mapped, or is not. Its end if there is none.
  Result<FileOffset> seek(ByteRange bytes, bool mapped);

  [[nodiscard]] bool may_have_unwritten() const {
    return !knows_all() || !unwritten_.empty() || !converted_.empty();
  }

  // Promises what has been planned of `blocks`, without waiting. True if all are now writable.
  bool try_promise(BlockRange blocks);

  // Brings `try_promise` a step nearer to success.
  Status plan(BlockRange blocks);

  void mark_written(BlockRange blocks);

  [[nodiscard]] std::vector<Extent> uncommitted_within(uint64_t size_bytes) const;
  void mark_committed(const Extent& extent) {
    (extent.unwritten ? converted_ : uncommitted_).erase(extent.range);
  }

  // Whether every block that is written or about to be is one that the server has as written.
  [[nodiscard]] bool is_settled() const {
    return new_blocks() == 0 && unwritten_.empty() && converted_.empty();
  }

  // Those that the server does not count yet.
  [[nodiscard]] uint64_t new_blocks() const {
    return promised_.total_length() + uncommitted_.total_length();
  }

  // These return space to the pool, so no I/O to it may be in flight.
  void cut(uint64_t size_bytes);
  void drop_plans() { give_up(planned_, LayoutRange::all()); }
  void drop_promises() { give_up(promised_, LayoutRange::all()); }
  void forget(ByteRange bytes);

 private:
  using Places = RangeMap<LayoutBlock, Location>;

  void learn(const wire::Layout& layout, LayoutBlock from, const ByteRanges& leased);
  [[nodiscard]] bool knows_all() const { return known_.covers(LayoutRange::all()); }
  Status fetch_from(LayoutBlock from);
  Result<LayoutBlock> seek_in_column(LayoutRange range, bool mapped);
  void add_runs(const Places& places, BlockRange blocks, std::vector<Run>& runs) const;
  [[nodiscard]] std::vector<LayoutRange> holes(LayoutRange range) const;
  [[nodiscard]] std::optional<Location> place_after_neighbour(LayoutBlock block) const;
  [[nodiscard]] LayoutRange guess_around(LayoutRange hole) const;
  Status plan_hole(LayoutRange hole);
  void give_up(Places& places, LayoutRange range);
  void erase(LayoutRange range);

  DataPath& path_;
  InodeNumber inode_;
  const Holding& holding_;
  Striping striping_;
  RangeMap<LayoutBlock> known_;
  std::string head_;
  Places planned_;
  Places promised_;
  Places mapped_;
  Places unwritten_;
  Places uncommitted_;  // The parts of `mapped_` that were promised,
  Places converted_;    // and that the server still takes for unwritten.
  Mutex planning_;
};

}  // namespace sanfs::client
