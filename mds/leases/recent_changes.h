#pragma once

// The inodes whose last change a crash could still undo. No other client may hear of those, so that
// each client can do its lost changes again without the others.

#include <deque>

#include "common/base/flat_hash.h"
#include "mds/store/journal.h"

namespace sanfs::mds {

class RecentChanges {
 public:
  explicit RecentChanges(const Journal& journal) : journal_(journal) {}

  // The inode has been changed by the journal's last transaction.
  void note(ClientId client, InodeNumber inode);
  // Whether another client has a change to it that is not durable yet.
  [[nodiscard]] bool has_foreign(ClientId client, InodeNumber inode) const;

 private:
  struct Change {
    Sequence sequence = 0;
    ClientId client{};
  };

  const Journal& journal_;
  absl::flat_hash_map<InodeNumber, Change> latest_;
  std::deque<std::pair<Sequence, InodeNumber>> in_order_;
};

}  // namespace sanfs::mds
