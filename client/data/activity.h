#pragma once

#include "common/base/flat_hash.h"
#include "common/io/sync.h"
#include "common/protocol/messages.h"

namespace sanfs::client {

// What this client has done: in all, for metrics, and by file while `sanfs top` is asking.
class Activity {
 public:
  struct Load {
    uint64_t read_bytes = 0;
    uint64_t written_bytes = 0;
    uint64_t calls = 0;

    void add(const Load& more) {
      read_bytes += more.read_bytes;
      written_bytes += more.written_bytes;
      calls += more.calls;
    }
  };
  struct Totals {
    Load load;
    uint64_t recalls = 0;
    uint64_t lookups = 0;
    uint64_t missed_lookups = 0;
  };

  explicit Activity(Loop& loop) : loop_(loop), expiry_(loop, [this] { stop_if_unwatched(); }) {}

  Totals totals;

  void note(InodeNumber inode, const Load& load) {
    totals.load.add(load);
    if (is_watched_) note_by_file(inode, load);
  }
  // Since the last.
  wire::Activity report();

 private:
  void note_by_file(InodeNumber inode, const Load& load);
  void stop_if_unwatched();

  Loop& loop_;
  bool is_watched_ = false;
  Instant reported_at_;
  Load recent_;
  absl::flat_hash_map<InodeNumber, Load> by_file_;
  Chore expiry_;
};

}  // namespace sanfs::client
