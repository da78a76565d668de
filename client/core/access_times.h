#pragma once

#include "client/core/inode_table.h"

namespace sanfs::client {

// Keeps access times as `relatime` does. They are sent in batches and recall no lease, so a read
// never waits for one, and another mount sees it when it next fetches the attributes.
class AccessTimes {
 public:
  struct Policy {
    bool of_files = true;
    bool of_directories = true;
  };

  AccessTimes(DataPath& path, InodeTable& inodes);

  void set_policy(Policy policy) { policy_ = policy; }
  void note_read(Inode& inode);

  // Returns when the server has them all.
  void send();

 private:
  DataPath& path_;
  InodeTable& inodes_;
  Policy policy_;
  std::map<InodeNumber, Pin> unsent_;
  Mutex sending_;
  Chore sender_;
};

}  // namespace sanfs::client
