#pragma once

#include <unordered_set>

#include "client/core/recent_uses.h"
#include "client/data/file_data.h"
#include "common/base/flat_hash.h"
#include "common/format/extended.h"
#include "common/protocol/convert.h"

namespace sanfs::client {

// What a client remembers of a directory, and may rely on under a shared lease. The names that
// exist are not here, since they last as long as the lease on the inode that they lead to.
struct DirectoryCache {
  struct Page {
    uint64_t after = 0;
    wire::ReadDirectory::Reply listing;
  };

  Striping striping;  // What new files inherit.

  // Once it has been listed to its end, a name is absent unless it is cached or has one of these
  // hashes, which are of the names that were seen and are not cached.
  bool complete = false;
  uint64_t listed_until = 0;
  absl::flat_hash_set<uint32_t> uncached;

  uint64_t misses = 0;
  bool fetched_ahead = false;                // To its end.
  std::optional<uint64_t> leased_until = 0;  // For removal. Empty once that has reached the end.
  InodeNumber last_missed{};  // By a program that may be going through them in the order of making,
  uint32_t successors = 0;    // and how many were fetched after it.
  uint32_t misses_to_sit_out = 0;  // Their holder would not give them up.
  std::unordered_set<std::string> absent;
  std::shared_ptr<const Page> last_page;
};

// An inode on which this client holds a lease.
struct Inode {
  // How far a recall has come. While it drains the caches above, they may still write back.
  enum class Recall : uint8_t { kNone, kDraining, kClosing };
  // Which uses must wait for a change to end. Each of these adds to the one before.
  enum class Bar : uint8_t { kNone, kOrdinary, kUnrecalledWriteBack, kAll };

  explicit Inode(InodeNumber inode) : number(inode) {}

  [[nodiscard]] bool holds(Lease wanted) const {
    return recall == Recall::kNone && bar == Bar::kNone && holding.lease >= wanted;
  }

  // Whether other clients have taken it away that many times, once or twice, since then.
  [[nodiscard]] bool was_recalled(size_t times, Instant since) const {
    return recalled_at.at(times - 1) > since;
  }

  // Whether its mode, owner and extended attributes are sure to be current.
  [[nodiscard]] bool knows_permissions() const {
    return holding.lease >= Lease::kShared || !holding.writable.empty();
  }

  // Current under a shared lease, or right after the other writers have been asked.
  [[nodiscard]] Attributes attributes() const {
    Attributes current = reported;
    Progress progress = others;
    if (data) progress.include(data->progress());
    current.include(progress);
    current.accessed = read_at.value_or(current.accessed);
    return current;
  }

  const InodeNumber number;
  Attributes reported;  // By the server.
  Progress others;
  std::optional<Timestamp> read_at;  // An access time that the server has not been told.
  std::optional<ExtendedAttributes> extended;
  bool is_private = false;  // No one else can ever read it, so its changes may be dropped.
  std::vector<Name> names;
  std::unique_ptr<DirectoryCache> directory;  // Of a directory.
  uint64_t entry_count = 0;

  uint64_t last_logged = 0;  // The number of the last change to it.
  size_t changes_at_server = 0;

  Holding holding;
  uint64_t serial = 0;
  Recall recall = Recall::kNone;
  Instant granted_at;
  Instant active_at;
  std::array<Instant, 2> recalled_at{Instant::min(), Instant::min()};  // The latest first.
  size_t users = 0;                                                    // A recall waits for these.
  Bar bar = Bar::kNone;
  Condition became_usable;

  // Of a regular file.
  std::unique_ptr<FileData> data;
  RecentUses recent_uses;
  size_t writing_handles = 0;
  // Its part in a run of files that a program is reading.
  struct Sequence {
    InodeNumber next_listed{};
    Instant expected_at;  // When the one before it was read,
    uint32_t streak = 0;  // and how many had been in a row.
    bool as_listed = false;
    bool is_fetched = false;
  } sequence;

  size_t pins = 0;  // Keep it in the table.
  Instant idle_since;
};

}  // namespace sanfs::client
