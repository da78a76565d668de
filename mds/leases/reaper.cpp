#include "mds/leases/reaper.h"

#include "common/base/log.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

constexpr Duration kGatherTime = 5ms;

}  // namespace

Reaper::Reaper(Loop& loop, Filesystem& filesystem, const LeaseTable& leases)
    : loop_(loop), filesystem_(filesystem), leases_(leases), worker_(loop, [this] { reap(); }) {}

void Reaper::on_orphaned(InodeNumber inode) {
  held_.insert(inode);
  if (!leases_.is_held(inode)) on_unheld(inode);
}

void Reaper::on_unheld(InodeNumber inode) {
  if (held_.erase(inode) == 0) return;
  ready_.push_back(inode);
  worker_.schedule(kGatherTime);
}

void Reaper::look_again() {
  for (const InodeNumber inode : std::exchange(held_, {})) on_orphaned(inode);
}

void Reaper::drain() {
  if (!ready_.empty()) worker_.schedule();
  drained_.wait([&] { return ready_.empty(); });
}

void Reaper::reap() {
  while (!ready_.empty()) {
    auto reaped = reap_some(ready_.size());
    if (!reaped) reaped = reap_some(1);  // The fault may lie with one further back.
    if (!reaped) {
      // It stays listed as unfinished, so the next start tries again.
      log::error("cannot free inode {}: {}", raw(ready_.front()), reaped.error().text());
    }
    ready_.erase(ready_.begin(), ready_.begin() + static_cast<ptrdiff_t>(reaped.value_or(1)));
    loop_.yield();
  }
  drained_.notify_all();
}

// Returns how many inodes at the front of the queue are gone.
Result<size_t> Reaper::reap_some(size_t most) {
  return transact(filesystem_.store(), [&](Transaction& transaction) -> Result<size_t> {
    size_t count = 0;
    for (size_t budget = Unfinished::kStepBudget; budget > 0 && count < most; ++count) {
      if (!TRY(Unfinished(transaction).destroy(ready_[count], filesystem_.ags(), budget))) break;
    }
    return count;
  });
}

}  // namespace sanfs::mds
