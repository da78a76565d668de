#pragma once

#include "client/core/inode_table.h"

namespace sanfs::client {

// The files that are being written. Their changes are committed together, about once a second.
class WriteBehind {
 public:
  WriteBehind(DataPath& path, InodeTable& inodes);

  void note_change(const Inode& file);

  // Waits until there is memory for more dirty data.
  void make_room();

  Status commit(Inode& inode, bool durable);
  Status commit_all() { return commit(pin_active()); }
  // A client that wants one finished file is likely to want the others, which can share its flush.
  Status commit_for_another(Inode& file);

  Status sync_log();
  // Makes all that this client has done durable. Fails if any of it is lost on the way.
  Status sync_all();
  [[nodiscard]] bool has_changes();
  // The next `sync_all` fails.
  void note_loss() { has_lost_ = true; }

  // Returns to the pool what these files have set aside and not written.
  void return_spare_space();

 private:
  std::vector<Pin> pin_active();
  Status commit(const std::vector<Pin>& pins);
  void write_back_all();

  DataPath& path_;
  InodeTable& inodes_;
  std::set<InodeNumber> active_;
  bool has_lost_ = false;
  Chore committer_;
  Chore reliever_;
};

}  // namespace sanfs::client
