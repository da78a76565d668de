#include "mds/leases/recent_changes.h"

namespace sanfs::mds {

void RecentChanges::note(ClientId client, InodeNumber inode) {
  const Sequence durable = journal_.durable().sequence;
  for (; !in_order_.empty() && in_order_.front().first <= durable; in_order_.pop_front()) {
    const auto found = latest_.find(in_order_.front().second);
    if (found != latest_.end() && found->second.sequence <= durable) latest_.erase(found);
  }
  const Change change{journal_.last_sequence(), client};
  if (std::exchange(latest_[inode], change).sequence != change.sequence) {
    in_order_.emplace_back(change.sequence, inode);
  }
}

bool RecentChanges::has_foreign(ClientId client, InodeNumber inode) const {
  const auto found = latest_.find(inode);
  return found != latest_.end() && found->second.client != client &&
         found->second.sequence > journal_.durable().sequence;
}

}  // namespace sanfs::mds
