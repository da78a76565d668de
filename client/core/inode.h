#pragma once

#include <unordered_set>

#include "client/core/recent_uses.h"
#include "client/data/file_data.h"
#include "common/format/extended.h"
#include "common/protocol/convert.h"

namespace sanfs::client {

// What a shared lease lets a client remember of a directory. The names that exist are not here,
// since they last as long as the lease on the inode that they lead to.
struct DirectoryCache {
  struct Page {
    uint64_t after = 0;
    wire::ReadDirectory::Reply listing;
  };

  bool complete = false;  // Every name that is not cached is absent.
  std::unordered_set<std::string> absent;
  std::shared_ptr<const Page> last_page;
};

// An inode on which this client holds a lease.
struct Inode {
  // How far a recall has come. While it drains the caches above, they may still write back.
  enum class Recall : uint8_t { kNone, kDraining, kClosing };

  explicit Inode(InodeNumber inode) : number(inode) {}

  [[nodiscard]] bool holds(Lease wanted) const {
    return recall == Recall::kNone && !wanted_alone && holding.lease >= wanted;
  }

  // Whether its mode, owner and extended attributes are sure to be current.
  [[nodiscard]] bool knows_permissions() const {
    return holding.lease == Lease::kShared || !holding.writable.empty();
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

  Holding holding;
  uint64_t serial = 0;
  Recall recall = Recall::kNone;
  Instant recalled_at = Instant::min();
  size_t users = 0;  // A recall waits for these.
  bool wanted_alone = false;
  bool used_alone = false;
  Condition became_usable;

  // Of a regular file.
  std::unique_ptr<FileData> data;
  RecentUses recent_uses;
  size_t writing_handles = 0;

  size_t pins = 0;  // Keep it in the table.
  Instant idle_since;
};

}  // namespace sanfs::client
