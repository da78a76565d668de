// Changes that finish in this client, because it holds every inode that they touch.
//
// Each is made to the cache and logged, and the server cannot refuse it later. A call that is in
// any doubt, or would fail, does nothing and says so. The request then goes to the server as it is.
#pragma once

#include "client/core/inode_table.h"

namespace sanfs::client {

// Lasts while the server is changing an inode for us, since its answer would undo a local change.
class AtServer {
 public:
  explicit AtServer(Inode& inode) : inode_(inode) { ++inode_.changes_at_server; }
  AtServer(const AtServer&) = delete;
  AtServer& operator=(const AtServer&) = delete;
  ~AtServer() { --inode_.changes_at_server; }

 private:
  Inode& inode_;
};

class Delegation {
 public:
  Delegation(DataPath& path, InodeTable& inodes, ChangeLog& log)
      : path_(path), inodes_(inodes), log_(log) {}

  // `request` is used up by a call that succeeds.
  Pin create(Inode& directory, wire::Create& request);
  bool remove(Inode& directory, wire::Remove& request);
  bool rename(Inode& source, Inode& target, wire::Rename& request);
  bool set_attributes(Inode& inode, wire::SetAttributes& request);

  // Then only the server can tell whether it fits, and only once the file has been committed.
  [[nodiscard]] bool moves_into_quota(const Inode& inode, const wire::SetAttributes& request) const;

  // From now on every request goes to the server.
  void close() { closed_ = true; }

 private:
  bool is_open();
  wire::Change& begin_change();
  void touch(Inode& inode);
  void count_entry(Inode& directory, const Inode& child, int change);
  void unlink(Inode& directory, const Name& name, Inode& victim);

  DataPath& path_;
  InodeTable& inodes_;
  ChangeLog& log_;
  bool closed_ = false;
  Timestamp now_;  // Of the change that is being made.
};

}  // namespace sanfs::client
