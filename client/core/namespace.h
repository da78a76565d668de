// Names. The caller pins every inode that it passes in.
//
// An inode that a call returns or changes has current attributes until the caller next waits.
#pragma once

#include "client/core/delegation.h"
#include "client/core/listings.h"
#include "client/core/write_behind.h"

namespace sanfs::client {

struct NewInode {
  uint32_t mode = 0;
  uint32_t user = 0;
  uint32_t group = 0;
  uint32_t umask = 0;
  uint32_t device = 0;
  std::string target;  // Of a symbolic link.
};

struct DirectoryEntry {
  std::string name;
  InodeNumber inode{};
  uint32_t mode = 0;    // Only its kind.
  uint64_t cookie = 0;  // Where a listing goes on after it.
};

class Namespace {
 public:
  Namespace(DataPath& path, InodeTable& inodes, WriteBehind& write_behind, Delegation& delegation)
      : loop_(path.loop),
        server_(path.server),
        totals_(path.activity.totals),
        inodes_(inodes),
        write_behind_(write_behind),
        delegation_(delegation),
        listings_(path, inodes) {}

  Result<Pin> lookup(Inode& directory, const std::string& name);

  // With an empty name, a file that has none until it is linked.
  Result<Pin> create(Inode& directory, const std::string& name, const NewInode& inode);
  Status link(Inode& inode, Inode& directory, const std::string& name);
  Status remove(Inode& directory, const std::string& name, bool is_directory);
  Status rename(const Name& from, const Name& to, wire::Rename::Manner manner);
  Result<std::string> read_link(Inode& inode);

  // Visits some of the entries after the cookie `after`, "." and ".." first, while `visit` returns
  // true. At the end there are none. `visit` must not wait.
  Status list(Inode& directory, uint64_t after,
              absl::FunctionRef<bool(const DirectoryEntry&)> visit);

 private:
  Result<Pin> lookup_at_server(const Name& name);
  Status commit_replacement(Inode& file);

  Loop& loop_;
  Uplink& server_;
  Activity::Totals& totals_;
  InodeTable& inodes_;
  WriteBehind& write_behind_;
  Delegation& delegation_;
  Listings listings_;
};

}  // namespace sanfs::client
