#include "client/core/locks.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr int kLocksPerReclaim = 4096;
constexpr Duration kCheckInterval = 100ms;

}  // namespace

void Locks::cancel(uint64_t ticket) {
  cancelled_.insert(ticket);
  wire::CancelLock notice;
  notice.set_ticket(ticket);
  server_.notify(notice);
}

void Locks::cancel_again() {
  for (const uint64_t ticket : cancelled_) cancel(ticket);
}

Status Locks::set(const wire::Lock& lock, uint64_t handle, uint64_t ticket) {
  wire::SetLock request;
  *request.mutable_lock() = lock;
  request.set_ticket(ticket);
  const auto reply = server_.call(request);
  cancelled_.erase(ticket);
  const Owner owner{InodeNumber{lock.inode()}, lock.owner(), lock.is_flock()};
  if (!reply && lock.is_flock()) owners_.erase(owner);  // The old one goes first.
  TRY(reply);
  Held& held = owners_[owner];
  if (lock.kind() != wire::Lock::NONE) held.handle = handle;
  held.locks.put(lock);
  if (held.locks.empty()) owners_.erase(owner);
  return {};
}

Result<wire::Lock> Locks::test(const wire::Lock& lock) {
  wire::TestLock request;
  *request.mutable_lock() = lock;
  return TRY(server_.call(request)).obstacle();
}

wire::Lock Locks::lock_of(const Owner& owner, ByteRange range) {
  wire::Lock lock;
  lock.set_inode(raw(owner.inode));
  lock.set_owner(owner.id);
  lock.set_is_flock(owner.is_flock);
  to_wire(range, lock.mutable_range());
  return lock;
}

// A process that is exiting takes no signal, so it does not wait for a server that is away.
void Locks::release(const std::vector<Owner>& owners) {
  const auto left = std::make_shared<size_t>(owners.size());
  for (const Owner& owner : owners) {
    releases_.spawn([this, owner, left] {
      std::ignore = set(lock_of(owner, ByteRange::all()), 0);  // It fails only with the mount.
      --*left;
      released_.notify_all();
    });
  }
  while (!released_.wait_for(loop_, kCheckInterval, [&] { return *left == 0; })) {
    if (!server_.is_connected()) return;
  }
}

void Locks::release_owner(InodeNumber inode, uint64_t owner) {
  if (owners_.contains({inode, owner})) release({Owner{inode, owner}});
}

void Locks::release_handle(InodeNumber inode, uint64_t handle) {
  std::vector<Owner> owners;
  for (auto at = owners_.lower_bound({inode}); at != owners_.end() && at->first.inode == inode;
       ++at) {
    if (at->second.handle == handle) owners.push_back(at->first);
  }
  release(owners);
}

void Locks::reclaim(wire::Reclaim& notice) {
  for (const auto& [owner, held] : owners_) {
    for (const auto kind : {wire::Lock::SHARED, wire::Lock::EXCLUSIVE}) {
      const ByteRanges& ranges =
          kind == wire::Lock::SHARED ? held.locks.shared : held.locks.exclusive;
      for (const auto& piece : ranges.find()) {
        if (notice.locks_size() == kLocksPerReclaim) server_.notify(std::exchange(notice, {}));
        wire::Lock& lock = *notice.add_locks() = lock_of(owner, piece.range);
        lock.set_kind(kind);
        lock.set_process(held.locks.process);
      }
    }
  }
}

std::set<InodeNumber> Locks::forget_all() {
  std::set<InodeNumber> files;
  for (const auto& [owner, held] : std::exchange(owners_, {})) files.insert(owner.inode);
  return files;
}

}  // namespace sanfs::client
