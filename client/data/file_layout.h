// Where a file's blocks lie, as far as this client knows, and where its new blocks will.
//
// A new block is first *planned*, as a guess that keeps the file in one piece; then *promised*,
// when a write is accepted, so that no later step can run out of space; then *mapped*, once its
// data is on the device; and at last committed. Only mapped blocks are ever read or told to the
// server, so no one sees what a block held before. An *unwritten* block is one that the file owns
// already, and so it goes straight to being mapped.
//
// Only a block that has one copy, on an AG without RAID, is written over. Any other is promised
// afresh with all of its granule, and the commit frees the old place. So no crash can leave copies
// or parity that disagree.
//
// Until the first block is mapped, it reads as the *head*, which the server keeps in the file's
// record. That is all that a tiny file has.
//
// Only what lies under a lease is known, since others may change the rest.
#pragma once

#include <absl/container/inlined_vector.h>

#include <set>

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
    LayoutRange range;
    bool is_new = false;     // In a write: it was promised,
    bool is_stored = false;  // and the device has taken it.

    [[nodiscard]] AgExtent space() const { return {location, blocks.length()}; }
  };

  FileLayout(DataPath& path, InodeNumber inode, const Holding& holding)
      : path_(path), inode_(inode), holding_(holding) {}

  [[nodiscard]] const Striping& striping() const { return striping_; }

  // Takes in the server's word on the parts that are not known yet.
  void learn(const wire::Layout& layout) { learn(layout, {}, holding_.readable); }
  [[nodiscard]] bool knows(BlockRange blocks) const;
  Status fetch(BlockRange blocks);

  // These need the blocks to be known.
  // In all replicas, one after another.
  [[nodiscard]] Few<Run> mapped(BlockRange blocks) const { return runs_in(mapped_, blocks); }
  [[nodiscard]] Few<Run> promised(BlockRange blocks) const { return runs_in(promised_, blocks); }
  [[nodiscard]] bool has_place(BlockRange blocks) const;
  // How many the file's owners are charged for.
  [[nodiscard]] uint64_t count_owned(BlockRange blocks) const;
  [[nodiscard]] InodeNumber inode() const { return inode_; }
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

  // Both, until it succeeds.
  Status promise(BlockRange blocks);

  // Where to write them, or nothing if some have no place. A promise is for one write.
  Few<Run> begin_write(BlockRange blocks, bool ends_file);
  // Maps them if each block has been stored somewhere. Otherwise their new space goes back.
  bool end_write(BlockRange blocks, std::span<const Run> runs);
  // Gives up the uncommitted copies on these AGs, unless that would leave a block with none.
  bool drop_copies_on(const std::set<AgNumber>& ags);

  // The copies of the same blocks follow each other.

  [[nodiscard]] std::vector<Extent> uncommitted_within(uint64_t size_bytes) const;
  void mark_committed(const Extent& extent);
  // Frees what was replaced before it was committed. No commit may be under way.
  void drop_superseded();
  // Whether every block that is written or about to be is one that the server has as written.
  [[nodiscard]] bool is_settled() const {
    return new_blocks() == 0 && unwritten_.empty() && converted_.empty();
  }

  // Those that the server does not count yet.
  [[nodiscard]] uint64_t new_blocks() const {
    return promised_.total_length() + writing_.total_length() + uncommitted_.total_length();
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
  [[nodiscard]] Few<Run> runs_in(const Places& places, BlockRange blocks) const;
  [[nodiscard]] Run run_of(LayoutRange range, Location location) const;
  // That range of the first replica, and the same in each of the others.
  [[nodiscard]] absl::InlinedVector<LayoutRange, Striping::kMostReplicas> copies_of(
      LayoutRange range) const;
  [[nodiscard]] bool can_overwrite(AgNumber ag) const;
  void supersede(LayoutRange range);

  // In file_plan.cpp.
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
  Places writing_;
  Places mapped_;
  Places unwritten_;
  Places uncommitted_;  // The parts of `mapped_` that were promised,
  Places converted_;    // and that the server still takes for unwritten.
  std::map<AgNumber, RangeMap<BlockAddress>> superseded_;
  Mutex planning_;
};

}  // namespace sanfs::client
