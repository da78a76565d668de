// Sockets are tried without blocking, and waited for with epoll. Files cannot be, so their calls
// go to threads.
//
// The loop is not told when a descriptor is closed. So one is armed for a single event, and only
// while a fiber waits for it: nothing is left to be taken for an event of the number's next owner.
#include <absl/container/flat_hash_map.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include <array>

#include "common/io/back_ends.h"
#include "common/io/side_thread.h"

namespace sanfs {
namespace {

// More threads are started while some are slow, so that a hung device does not hold up the others.
constexpr size_t kUsualIoThreads = 16;
constexpr size_t kMostIoThreads = 256;
constexpr size_t kEventsAtOnce = 64;

static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT && EPOLLERR == POLLERR &&
              EPOLLHUP == POLLHUP);

int or_error(ssize_t result) { return result < 0 ? -errno : static_cast<int>(result); }

class EpollBackEnd final : public HostLoop {
 public:
  explicit EpollBackEnd(Descriptor epoll) : epoll_(std::move(epoll)) {}

  int read(int file, MutableBytes into, uint64_t offset) override {
    return on_thread([&] { return ::pread(file, into.data(), into.size(), offset); });
  }
  int write(int file, Bytes from, uint64_t offset) override {
    return on_thread([&] { return ::pwrite(file, from.data(), from.size(), offset); });
  }
  int sync_data(int file) override {
    return on_thread([&] { return ::fdatasync(file); });
  }
  int allocate(int file, int mode, uint64_t offset, uint64_t length) override {
    return on_thread([&] { return ::fallocate(file, mode, offset, length); });
  }

  int receive(int socket, MutableBytes into) override {
    return when_ready(socket, POLLIN,
                      [&] { return ::recv(socket, into.data(), into.size(), MSG_DONTWAIT); });
  }
  int send(int socket, Bytes from) override {
    return when_ready(socket, POLLOUT, [&] {
      return ::send(socket, from.data(), from.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    });
  }
  int accept(int socket) override {
    ::fcntl(socket, F_SETFL, O_NONBLOCK);
    return when_ready(socket, POLLIN,
                      [&] { return ::accept4(socket, nullptr, nullptr, SOCK_CLOEXEC); });
  }

  // Asked again, connect(2) tells how the first attempt has ended.
  int connect(int socket, const sockaddr* address, socklen_t length) override {
    ::fcntl(socket, F_SETFL, O_NONBLOCK);
    return when_ready(socket, POLLOUT, [&] { return ::connect(socket, address, length); });
  }

  void cancel(int descriptor) override {
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
    end_waits(descriptor, -ECANCELED);
    yield();
  }

 private:
  struct Waiter {
    Fiber& fiber;
    unsigned events;
    int result = 0;
  };

  int on_thread(absl::FunctionRef<ssize_t()> call) {
    yield();  // The thread may be done before the fiber has had to wait.
    const std::scoped_lock lock(thread_limit_);
    return threads_.run([&] { return or_error(call()); });
  }

  int when_ready(int socket, unsigned events, absl::FunctionRef<ssize_t()> call) {
    for (bool has_waited = false;; has_waited = true) {
      const int result = or_error(call());
      if (result != -EAGAIN && result != -EINPROGRESS && result != -EALREADY) {
        if (!has_waited) yield();  // A busy peer must not keep timers and others from running.
        return result;
      }
      if (const int ready = wait_for(socket, events); ready < 0) return ready;
    }
  }

  int wait_for(int descriptor, unsigned events) override {
    Waiter waiter{this_fiber(), events};
    waiters_[descriptor].push_back(&waiter);
    arm(descriptor);
    suspend();
    return waiter.result;
  }

  void arm(int descriptor) {
    epoll_event wanted{.events = EPOLLONESHOT, .data = {.fd = descriptor}};
    for (const Waiter* waiter : waiters_.at(descriptor)) wanted.events |= waiter->events;
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, descriptor, &wanted) != 0 &&
        ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &wanted) != 0) {
      end_waits(descriptor, -errno);
    }
  }

  // `result` is the events that came about, or a negative code.
  void end_waits(int descriptor, int result) {
    const auto found = waiters_.find(descriptor);
    if (found == waiters_.end()) return;
    std::erase_if(found->second, [&](Waiter* waiter) {
      if (result >= 0 && (result & (waiter->events | POLLERR | POLLHUP)) == 0) return false;
      waiter->result = result;
      wake(waiter->fiber);
      return true;
    });
    if (!found->second.empty()) arm(descriptor);
  }

  [[nodiscard]] bool has_unsent_requests() const override { return false; }

  bool collect() override {
    std::array<epoll_event, kEventsAtOnce> events;
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      end_waits(event.data.fd, static_cast<int>(event.events));
    }
    return count > 0;
  }

  // epoll_wait counts in milliseconds, and sandboxes that refuse io_uring may not know
  // epoll_pwait2.
  bool sleep_and_collect(const timespec* patience) override {
    pollfd any{.fd = epoll_.get(), .events = POLLIN};
    return ::ppoll(&any, 1, patience, nullptr) > 0 && collect();
  }

  Descriptor epoll_;
  absl::flat_hash_map<int, std::vector<Waiter*>> waiters_;  // By descriptor, and those are reused.
  Mutex thread_limit_{kMostIoThreads};
  SideThreads threads_{*this, kUsualIoThreads};
};

}  // namespace

Result<std::unique_ptr<HostLoop>> open_epoll_back_end() {
  Descriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return fail_system(errno, "cannot use io_uring or epoll");
  return std::make_unique<EpollBackEnd>(std::move(epoll));
}

}  // namespace sanfs
