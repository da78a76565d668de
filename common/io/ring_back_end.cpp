// Every request goes to one io_uring. What a round of fibers asks is submitted together.
#include <liburing.h>

#include "common/io/back_ends.h"

namespace sanfs {
namespace {

constexpr unsigned kRingEntries = 512;

class RingBackEnd final : public HostLoop {
 public:
  explicit RingBackEnd(const io_uring& ring) : ring_(ring) {}
  ~RingBackEnd() override { io_uring_queue_exit(&ring_); }

  int read(int file, MutableBytes into, uint64_t offset) override {
    return perform<io_uring_prep_read>(file, into.data(), into.size(), offset);
  }
  int write(int file, Bytes from, uint64_t offset) override {
    return perform<io_uring_prep_write>(file, from.data(), from.size(), offset);
  }
  int sync_data(int file) override {
    return perform<io_uring_prep_fsync>(file, IORING_FSYNC_DATASYNC);
  }
  int allocate(int file, int mode, uint64_t offset, uint64_t length) override {
    return perform<io_uring_prep_fallocate>(file, mode, offset, length);
  }
  int receive(int socket, MutableBytes into) override {
    return perform<io_uring_prep_recv>(socket, into.data(), into.size(), 0);
  }
  int send(int socket, Bytes from) override {
    return perform<io_uring_prep_send>(socket, from.data(), from.size(), MSG_NOSIGNAL);
  }
  int accept(int socket) override {
    return perform<io_uring_prep_accept>(socket, nullptr, nullptr, SOCK_CLOEXEC);
  }
  int connect(int socket, const sockaddr* address, socklen_t length) override {
    return perform<io_uring_prep_connect>(socket, address, length);
  }
  void cancel(int descriptor) override {
    perform<io_uring_prep_cancel_fd>(descriptor, IORING_ASYNC_CANCEL_ALL);
  }

 private:
  struct Request {
    Fiber& fiber;
    int result = 0;
  };

  template <auto prepare>
  int perform(auto... arguments) {
    while (io_uring_sq_space_left(&ring_) == 0) yield();
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    Request request{this_fiber()};
    prepare(entry, arguments...);
    io_uring_sqe_set_data(entry, &request);
    suspend();
    return request.result;
  }

  int wait_for(int descriptor, unsigned events) override {
    return perform<io_uring_prep_poll_add>(descriptor, events);
  }

  [[nodiscard]] bool has_unsent_requests() const override { return io_uring_sq_ready(&ring_) > 0; }

  bool collect() override {
    io_uring_submit(&ring_);  // No system call unless there is work for the kernel.
    return reap();
  }

  bool sleep_and_collect(const timespec* patience) override {
    io_uring_cqe* completion = nullptr;
    __kernel_timespec timeout{};
    if (patience != nullptr) timeout = {patience->tv_sec, patience->tv_nsec};
    io_uring_submit_and_wait_timeout(&ring_, &completion, 1,
                                     patience != nullptr ? &timeout : nullptr, nullptr);
    return reap();
  }

  bool reap() {
    bool any = false;
    for (io_uring_cqe* completion = nullptr; io_uring_peek_cqe(&ring_, &completion) == 0;) {
      auto* request = static_cast<Request*>(io_uring_cqe_get_data(completion));
      request->result = completion->res;
      wake(request->fiber);
      io_uring_cqe_seen(&ring_, completion);
      any = true;
    }
    return any;
  }

  io_uring ring_;
};

}  // namespace

Result<std::unique_ptr<HostLoop>> open_ring_back_end() {
  io_uring ring{};
  const int status = io_uring_queue_init(kRingEntries, &ring,
                                         IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
  if (status < 0) return fail_system(-status, "cannot use io_uring");
  return std::make_unique<RingBackEnd>(ring);
}

}  // namespace sanfs
