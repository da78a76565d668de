#include "common/io/host_loop.h"

#include <poll.h>
#include <sched.h>

#include "common/base/log.h"
#include "common/io/back_ends.h"

namespace sanfs {

Result<std::unique_ptr<HostLoop>> HostLoop::create() {
  auto ring = open_ring_back_end();
  if (ring) return ring;
  log::open_with(ring.error().text() + "; using epoll and I/O threads, which are slower");
  return open_epoll_back_end();
}

bool HostLoop::wait_readable(int descriptor) {
  const int events = wait_for(descriptor, POLLIN);
  return events > 0 && (events & (POLLERR | POLLHUP)) == 0;
}

bool HostLoop::is_polling() const {
  const Instant time = now();
  return paused_until_ <= time && time < last_event_ + poll_time_;
}

// Whoever we are waiting for may need this core. But a program that only computes keeps it for a
// whole time slice, whereas a thread that has slept gets it back at once. So polling pauses after
// such a loss, and for longer each time that it recurs.
void HostLoop::offer_core() {
  constexpr Duration kShortestSlice = 1ms;
  constexpr Duration kSoon = 20ms;
  constexpr Duration kLongestPause = 256ms;
  const Instant began = now();
  ::sched_yield();
  const Instant back = now();
  if (back - began < kShortestSlice) return;
  pause_ = began < paused_until_ + kSoon ? std::min(2 * pause_, kLongestPause) : kShortestSlice;
  paused_until_ = back + pause_;
}

bool HostLoop::poll() {
  if (!is_polling()) return false;
  if (!has_ready_fibers() && !has_unsent_requests()) offer_core();
  yield();
  return true;
}

void HostLoop::gather(std::optional<Duration> patience) {
  if (collect()) return note_event();
  if (patience == 0ns) return;
  if (is_polling()) return offer_core();
  timespec timeout{};
  if (patience) timeout = {*patience / 1s, (*patience % 1s).count()};
  if (sleep_and_collect(patience ? &timeout : nullptr)) note_event();
}

// A lease runs out while its host is suspended too.
Instant HostLoop::now() const {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return Instant((1s * time.tv_sec) + (1ns * time.tv_nsec));
}

Timestamp HostLoop::wall_time() const {
  const Duration time = std::chrono::system_clock::now().time_since_epoch();
  return {time / 1s, static_cast<uint32_t>((time % 1s).count())};
}

}  // namespace sanfs
