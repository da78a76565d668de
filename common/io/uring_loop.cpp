#include "common/io/uring_loop.h"

#include <liburing.h>
#include <poll.h>
#include <sched.h>

namespace sanfs {
namespace {

constexpr unsigned kRingEntries = 512;

struct Request {
  Fiber& fiber;
  int result = 0;
};

}  // namespace

Result<std::unique_ptr<UringLoop>> UringLoop::create() {
  auto ring = std::make_unique<io_uring>();
  const int status = io_uring_queue_init(kRingEntries, ring.get(),
                                         IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
  if (status < 0) {
    return fail_system(-status,
                       "cannot use io_uring, which needs Linux 6.1, kernel.io_uring_disabled=0 "
                       "and, in a container, --security-opt seccomp=unconfined");
  }
  return std::unique_ptr<UringLoop>(new UringLoop(std::move(ring)));
}

UringLoop::UringLoop(std::unique_ptr<io_uring> ring) : ring_(std::move(ring)) {}

UringLoop::~UringLoop() { io_uring_queue_exit(ring_.get()); }

int UringLoop::perform(absl::FunctionRef<void(io_uring_sqe*)> prepare) {
  while (io_uring_sq_space_left(ring_.get()) == 0) yield();
  io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
  Request request{this_fiber()};
  prepare(entry);
  io_uring_sqe_set_data(entry, &request);
  suspend();
  return request.result;
}

bool UringLoop::wait_readable(int descriptor) {
  const int events =
      perform([&](io_uring_sqe* entry) { io_uring_prep_poll_add(entry, descriptor, POLLIN); });
  return events > 0 && (events & (POLLERR | POLLHUP)) == 0;
}

void UringLoop::cancel(int descriptor) {
  perform([&](io_uring_sqe* entry) {
    io_uring_prep_cancel_fd(entry, descriptor, IORING_ASYNC_CANCEL_ALL);
  });
}

bool UringLoop::is_polling() const { return now() < last_event_ + poll_time_; }

bool UringLoop::poll() {
  if (!is_polling()) return false;
  if (!has_ready_fibers() && io_uring_sq_ready(ring_.get()) == 0) ::sched_yield();
  yield();
  return true;
}

void UringLoop::gather(std::optional<Duration> patience) {
  io_uring_submit(ring_.get());  // No system call unless there is work for the kernel.
  if (reap() || patience == 0ns) return;
  if (is_polling()) {
    ::sched_yield();  // Whoever we are waiting for may need this core.
    return;
  }
  io_uring_cqe* completion = nullptr;
  __kernel_timespec timeout{};
  if (patience) timeout = {*patience / 1s, (*patience % 1s).count()};
  io_uring_submit_and_wait_timeout(ring_.get(), &completion, 1, patience ? &timeout : nullptr,
                                   nullptr);
  reap();
}

bool UringLoop::reap() {
  bool any = false;
  for (io_uring_cqe* completion = nullptr; io_uring_peek_cqe(ring_.get(), &completion) == 0;) {
    auto* request = static_cast<Request*>(io_uring_cqe_get_data(completion));
    request->result = completion->res;
    wake(request->fiber);
    io_uring_cqe_seen(ring_.get(), completion);
    any = true;
  }
  if (any) note_event();
  return any;
}

// A lease runs out while its host is suspended too.
Instant UringLoop::now() const {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return Instant((1s * time.tv_sec) + (1ns * time.tv_nsec));
}

Timestamp UringLoop::wall_time() const {
  const Duration time = std::chrono::system_clock::now().time_since_epoch();
  return {time / 1s, static_cast<uint32_t>((time % 1s).count())};
}

}  // namespace sanfs
