#include "client/core/locks.h"

namespace sanfs::client {

void Locks::cancel(uint64_t ticket) {
  wire::CancelLock notice;
  notice.set_ticket(ticket);
  server_.notify(notice);
}

Status Locks::set(const wire::Lock& lock, uint64_t handle, uint64_t ticket) {
  wire::SetLock request;
  *request.mutable_lock() = lock;
  request.set_ticket(ticket);
  TRY(server_.call(request));
  const Owner owner{InodeNumber{lock.inode()}, lock.owner(), lock.is_flock()};
  if (lock.kind() != wire::Lock::NONE) {
    handles_[owner] = handle;
  } else if (from_wire(lock.range()) == ByteRange::all()) {
    handles_.erase(owner);
  }
  return {};
}

Result<wire::Lock> Locks::test(const wire::Lock& lock) {
  wire::TestLock request;
  *request.mutable_lock() = lock;
  return TRY(server_.call(request)).obstacle();
}

Status Locks::release(const Owner& owner) {
  wire::Lock lock;
  lock.set_inode(raw(owner.inode));
  lock.set_owner(owner.id);
  lock.set_is_flock(owner.is_flock);
  to_wire(ByteRange::all(), lock.mutable_range());
  return set(lock, 0);
}

Status Locks::release_owner(InodeNumber inode, uint64_t owner) {
  return handles_.contains({inode, owner}) ? release({inode, owner}) : Status();
}

Status Locks::release_handle(InodeNumber inode, uint64_t handle) {
  std::vector<Owner> owners;
  for (auto at = handles_.lower_bound({inode}); at != handles_.end() && at->first.inode == inode;
       ++at) {
    if (at->second == handle) owners.push_back(at->first);
  }
  return for_each_at_once(loop_, owners, [&](const Owner& owner) { return release(owner); });
}

}  // namespace sanfs::client
