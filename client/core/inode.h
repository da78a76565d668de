#pragma once

#include <unordered_set>

#include "client/data/file_data.h"
#include "common/protocol/convert.h"
#include "common/protocol/lease.h"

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
  explicit Inode(InodeNumber inode) : number(inode) {}

  [[nodiscard]] bool holds(Lease wanted) const { return !recalling && lease >= wanted; }

  // Current while the lease is at least shared.
  [[nodiscard]] Attributes attributes() const {
    Attributes current = reported;
    if (data) data->amend(current);
    return current;
  }

  const InodeNumber number;
  Attributes reported;      // By the server.
  bool is_private = false;  // No one else can ever read it, so its changes may be dropped.
  std::vector<Name> names;
  std::unique_ptr<FileData> data;             // Of a regular file.
  std::unique_ptr<DirectoryCache> directory;  // Of a directory.

  Lease lease = Lease::kNone;
  uint64_t serial = 0;
  bool recalling = false;
  Instant recalled_at = Instant::min();
  size_t users = 0;  // A recall waits for these.
  Condition lease_changed;

  size_t pins = 0;  // Keep it in the table.
  Instant idle_since;
};

}  // namespace sanfs::client
