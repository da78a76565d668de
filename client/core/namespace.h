// Names and attributes. The caller pins every inode that it passes in.
//
// An inode that a call returns or changes has current attributes until the caller next waits.
#pragma once

#include "client/core/leases.h"

namespace sanfs::client {

struct NewInode {
  uint32_t mode = 0;
  uint32_t user = 0;
  uint32_t group = 0;
  uint32_t device = 0;
  std::string target;  // Of a symbolic link.
};

struct AttributeChanges {
  std::optional<uint32_t> mode;
  std::optional<uint32_t> user;
  std::optional<uint32_t> group;
  std::optional<Timestamp> accessed;
  std::optional<Timestamp> modified;
};

struct DirectoryEntry {
  std::string name;
  InodeNumber inode{};
  uint32_t mode = 0;    // Only its kind.
  uint64_t cookie = 0;  // Where a listing goes on after it.
};

class Namespace {
 public:
  Namespace(Caller& server, InodeTable& inodes, Leases& leases, WriteBehind& write_behind)
      : server_(server), inodes_(inodes), leases_(leases), write_behind_(write_behind) {}

  Result<Pin> lookup(Inode& directory, const std::string& name);
  Result<Pin> create(Inode& directory, const std::string& name, const NewInode& inode);
  Status link(Inode& inode, Inode& directory, const std::string& name);
  Status remove(Inode& directory, const std::string& name, bool is_directory);
  Status rename(const Name& from, const Name& to, bool no_replace);
  Result<std::string> read_link(Inode& inode);

  // Visits some of the entries after the cookie `after`, "." and ".." first, while `visit` returns
  // true. At the end there are none. `visit` must not wait.
  Status list(Inode& directory, uint64_t after,
              absl::FunctionRef<bool(const DirectoryEntry&)> visit);

  Result<Attributes> attributes(Inode& inode);
  Status change_attributes(Inode& inode, const AttributeChanges& changes);
  Status resize(Inode& file, uint64_t size);

 private:
  Result<std::shared_ptr<const DirectoryCache::Page>> page_after(Inode& directory, uint64_t after);
  void drop_listing(InodeNumber directory);

  Caller& server_;
  InodeTable& inodes_;
  Leases& leases_;
  WriteBehind& write_behind_;
};

}  // namespace sanfs::client
