#pragma once

#include <list>
#include <map>

#include "srp-target/tiers/memory_cache.h"
#include "srp-target/tiers/read_cache.h"
#include "srp-target/tiers/write_cache.h"
#include "srp-target/volumes/volume.h"

namespace sanfs::target {

// In blocks, since the target started.
struct TierCounts {
  uint64_t memory_hits = 0;
  uint64_t read_cache_hits = 0;
  uint64_t write_cache_hits = 0;
  uint64_t disk_reads = 0;
  uint64_t promotions = 0;
  uint64_t writes = 0;
  uint64_t written_back = 0;
};

// Reads each block from the fastest tier that has it. It keeps what was read in memory, and
// promotes what is read often to the read cache.
class TierReader {
 public:
  // What it shares with the writes.
  struct Shared {
    Volume& slow;
    Flash& flash;
    ReadCache& read_cache;
    WriteCache& write_cache;
    TierCounts& counts;
  };
  // Makes the changes to the read cache's map durable.
  using Commit = std::move_only_function<Status()>;

  // It takes a little over half of `memory_bytes`, which is that of all the tiers.
  TierReader(Loop& loop, const Shared& shared, Commit commit, uint64_t memory_bytes);

  Status read(VolumeBlock first, MutableBytes into);
  // Forgets its copies of blocks that have just been written or lost. It does not wait.
  void outdate(VolumeRange range);
  void stop_promoting() { promoter_.stop(); }

 private:
  // A read whose blocks are written meanwhile is cached nowhere.
  struct Reading {
    VolumeRange range;
    bool is_spoiled = false;
  };
  using Blocks = RangeMap<VolumeBlock>;

  Status read_below(Blocks& unread, VolumeBlock first, MutableBytes into, Blocks& from_read_cache);
  Status read_slow(const std::vector<VolumeRange>& parts, VolumeBlock first, MutableBytes into);
  bool offer(VolumeBlock block, Bytes bytes);
  Status promote();

  Loop& loop_;
  Volume& slow_;
  Flash& flash_;
  ReadCache& read_cache_;
  WriteCache& write_cache_;
  TierCounts& counts_;
  Commit commit_;

  MemoryCache memory_;
  Heat heat_;
  Streaks streaks_;
  std::list<Reading> readings_;
  std::map<VolumeBlock, Buffer> offers_;
  size_t most_offers_;
  Chore promoter_;
};

}  // namespace sanfs::target
