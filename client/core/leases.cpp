#include "client/core/leases.h"

namespace sanfs::client {

Leases::Use::Use(Leases& leases, Inode& inode) : leases_(leases), inode_(&inode) {
  ++inode.users;
  ++leases.uses_;
}

Leases::Use::~Use() {
  if (inode_ == nullptr) return;
  --inode_->users;
  --leases_.uses_;
  leases_.use_ended_.notify_all();
}

Status Leases::acquire(InodeNumber number, Lease lease) {
  wire::Acquire request;
  request.set_inode(raw(number));
  request.set_lease(raw(lease));
  TRY(path_.server.call(request));
  return {};
}

Result<Leases::Use> Leases::use(Inode& inode, Lease lease) {
  while (true) {
    inode.lease_changed.wait([&] { return !inode.recalling; });
    TRY(open_);
    if (inode.holds(lease)) return Use(*this, inode);
    TRY(acquire(inode.number, lease));
  }
}

void Leases::on_recall(InodeNumber number, Lease keep) {
  // If it is not here, its release is on the way.
  if (Inode* inode = inodes_.find(number)) {
    recalls_.spawn([this, keep, pin = inodes_.pin(*inode)] { recall(*pin, keep); });
  }
}

void Leases::recall(Inode& inode, Lease keep) {
  inode.lease_changed.wait([&] { return !inode.recalling; });
  inode.recalling = true;
  inode.recalled_at = path_.loop.now();
  use_ended_.wait([&] { return inode.users == 0; });
  if (inode.data) stop_using_data(inode, keep);
  if (upper_cache_ != nullptr && keep < Lease::kShared) upper_cache_->invalidate(inode, keep);
  inodes_.release(inode, keep);
  inode.recalling = false;
  inode.lease_changed.notify_all();
}

// Changes that cannot be committed are lost, and then so is the right to cache the file.
void Leases::stop_using_data(Inode& file, Lease& keep) {
  const Status committed = write_behind_.commit(file, false);
  file.data->settle();
  file.data->return_spare_space();
  if (committed) return;
  file.data->note_loss(committed.error());
  file.data->forget();
  keep = std::min(keep, Lease::kNamed);
}

void Leases::close(const Error& why) {
  if (open_) open_ = fail(why);
  use_ended_.wait([&] { return uses_ == 0; });
}

}  // namespace sanfs::client
