#include "client/fuse/waiters.h"

#include <unistd.h>

#include <csignal>
#include <fstream>

namespace sanfs::client {
namespace {

constexpr Duration kWatchInterval = 200ms;

constexpr uint64_t bit_of(int signal) { return uint64_t{1} << (signal - 1); }

// Those that are not blocked. The kernel adds SIGKILL to any that will be fatal.
std::optional<uint64_t> pending_signals(uint32_t thread) {
  std::ifstream status(fmt::format("/proc/{}/status", thread));
  uint64_t pending = 0;
  for (std::string line; std::getline(status, line);) {
    const auto mask = [&] { return std::strtoull(&line[line.find(':') + 1], nullptr, 16); };
    if (line.starts_with("SigPnd:") || line.starts_with("ShdPnd:")) pending |= mask();
    if (line.starts_with("SigBlk:")) return pending & ~mask();
  }
  return std::nullopt;
}

}  // namespace

Waiters::Entry::Entry(Waiters& owner, const fuse_in_header& request, fuse_ino_t other)
    : owner_(owner),
      waiter_(owner.waiters_.insert(
          owner.waiters_.end(),
          {request.unique,
           request.pid,
           {request.nodeid, other},
           request.opcode == FUSE_WRITE || request.opcode == FUSE_COPY_FILE_RANGE})) {}

Waiters::Entry::~Entry() {
  if (waiter_->is_released) {
    --owner_.released_;
    owner_.ended_.notify_all();
  }
  owner_.waiters_.erase(waiter_);
}

// Of a process that we cannot see, any signal counts as one to stop.
bool Waiters::wants_to_leave(const Waiter& waiter) const {
  constexpr uint64_t kToStop = bit_of(SIGINT) | bit_of(SIGTERM) | bit_of(SIGHUP) | bit_of(SIGQUIT);
  const uint64_t pending = pending_signals(waiter.thread).value_or(kToStop);
  return (pending & bit_of(SIGKILL)) != 0 ||
         ((pending & kToStop) != 0 && !server_.is_connected() && !waiter.writes);
}

void Waiters::on_interrupt(uint64_t unique) {
  watchers_.spawn([this, unique] {
    while (true) {
      loop_.sleep(kWatchInterval);
      const auto waiter = std::ranges::find(waiters_, unique, &Waiter::unique);
      if (waiter == waiters_.end() || waiter->is_released) return;
      if (!wants_to_leave(*waiter)) continue;
      // Past libfuse, whose own reply the kernel will then refuse.
      const fuse_out_header reply{sizeof(reply), -EINTR, unique};
      waiter->is_released = ::write(fuse_session_fd(kernel_), &reply, sizeof(reply)) > 0;
      released_ += waiter->is_released ? 1 : 0;
      return;
    }
  });
}

Status Waiters::require_caller() const {
  if (released_ == 0) return {};
  const auto own = std::ranges::find(waiters_, &this_fiber(), &Waiter::fiber);
  return own != waiters_.end() && own->is_released ? fail(EINTR) : Status();
}

bool Waiters::is_using(fuse_ino_t inode) const {
  return released_ > 0 && std::ranges::any_of(waiters_, [&](const Waiter& waiter) {
           return waiter.is_released && std::ranges::contains(waiter.inodes, inode);
         });
}

void Waiters::outlast(fuse_ino_t inode) {
  ended_.wait([&] { return !is_using(inode); });
}

}  // namespace sanfs::client
