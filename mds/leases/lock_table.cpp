#include "mds/leases/lock_table.h"

#include <set>

namespace sanfs::mds {

std::vector<LockTable::Obstacle> LockTable::obstacles(ClientId client,
                                                      const wire::Lock& lock) const {
  std::vector<Obstacle> found;
  const auto file = files_.find(lock.inode());
  if (file == files_.end() || lock.kind() == wire::Lock::NONE) return found;
  const ByteRange wanted = from_wire(lock.range());
  for (const auto& [owner, held] : file->second.owners) {
    if (owner.is_flock != lock.is_flock() || owner == owner_of(client, lock)) continue;
    const bool exclusive = held.exclusive.overlaps(wanted);
    if (!exclusive && !(lock.kind() == wire::Lock::EXCLUSIVE && held.shared.overlaps(wanted))) {
      continue;
    }
    const ByteRanges& ranges = exclusive ? held.exclusive : held.shared;
    wire::Lock& other = found.emplace_back(Obstacle{owner.client, lock}).lock;
    other.set_owner(owner.id);
    other.set_process(held.process);
    other.set_kind(exclusive ? wire::Lock::EXCLUSIVE : wire::Lock::SHARED);
    to_wire(ranges.piece_around(ranges.gap_around(wanted.begin).end), other.mutable_range());
  }
  return found;
}

void LockTable::put(ClientId client, const wire::Lock& lock) {
  auto& owners = files_[lock.inode()].owners;
  HeldLocks& held = owners[owner_of(client, lock)];
  held.put(lock);
  if (held.empty()) owners.erase(owner_of(client, lock));
}

Status LockTable::set(ClientId client, const wire::Lock& lock) {
  const bool is_free = obstacles(client, lock).empty();
  if (is_free) {
    put(client, lock);
  } else if (lock.is_flock()) {
    // As on Linux, the old lock goes first, so two that convert at once do not wait for each other.
    files_.at(lock.inode()).owners.erase(owner_of(client, lock));
  }
  serve_waiters(lock.inode());
  return is_free ? Status() : fail(EAGAIN);
}

// In order. One that is served may have given up a part of what it held, so each starts a new pass.
void LockTable::serve_waiters(uint64_t inode) {
  File& file = files_.at(inode);
  for (auto next = file.waiters.begin(); next != file.waiters.end();) {
    Waiter& waiter = **next++;
    if (!obstacles(waiter.client, waiter.lock).empty()) continue;
    put(waiter.client, waiter.lock);
    end_wait(waiter, {});
    next = file.waiters.begin();
  }
  if (file.owners.empty()) files_.erase(inode);
}

bool LockTable::would_deadlock(ClientId client, const wire::Lock& lock) const {
  std::set<Owner> seen;
  for (auto ahead = obstacles(client, lock); !ahead.empty();) {
    const Owner owner = owner_of(ahead.back().client, ahead.back().lock);
    ahead.pop_back();
    if (owner == owner_of(client, lock)) return true;
    if (!seen.insert(owner).second) continue;
    for (auto [at, end] = waiters_.equal_range(owner); at != end; ++at) {
      std::ranges::move(obstacles(owner.client, at->second->lock), std::back_inserter(ahead));
    }
  }
  return false;
}

Status LockTable::wait_and_set(ClientId client, const wire::Lock& lock, uint64_t ticket) {
  if (set(client, lock)) return {};
  if (!lock.is_flock() && would_deadlock(client, lock)) return fail(EDEADLK);
  Waiter waiter{client, lock, ticket};
  files_.at(lock.inode()).waiters.push_back(&waiter);
  waiters_.emplace(owner_of(client, lock), &waiter);
  waiter.ended.wait([&] { return waiter.outcome.has_value(); });
  return std::move(waiter.outcome).value_or(Status());
}

void LockTable::end_wait(Waiter& waiter, Status outcome) {
  files_.at(waiter.lock.inode()).waiters.remove(&waiter);
  auto listed = waiters_.lower_bound(owner_of(waiter.client, waiter.lock));
  while (listed->second != &waiter) ++listed;
  waiters_.erase(listed);
  waiter.outcome = std::move(outcome);
  waiter.ended.notify_all();
}

void LockTable::cancel(ClientId client, uint64_t ticket) {
  for (auto at = waiters_.lower_bound({client}); at != waiters_.end(); ++at) {
    if (at->first.client != client) return;
    if (at->second->ticket == ticket) return end_wait(*at->second, fail(EINTR));
  }
}

void LockTable::cancel_all_of(ClientId client) {
  for (auto next = waiters_.lower_bound({client});
       next != waiters_.end() && next->first.client == client;) {
    end_wait(*(next++)->second, fail(EINTR));
  }
}

void LockTable::drop_all_of(ClientId client) {
  for (auto next = files_.begin(); next != files_.end();) {
    auto& [inode, file] = *next++;
    std::erase_if(file.owners, [&](const auto& held) { return held.first.client == client; });
    serve_waiters(inode);
  }
}

}  // namespace sanfs::mds
