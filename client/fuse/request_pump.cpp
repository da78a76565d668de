#include "client/fuse/request_pump.h"

#include <fcntl.h>
#include <poll.h>

#include <cstring>

#include "client/fuse/handshake.h"

namespace sanfs::client {
namespace {

// Requests that are taken together reach the devices in one system call.
constexpr size_t kBatchRequests = 16;

// Enough for a full queue, however many requests follow it.
constexpr size_t kMostCatchUpRounds = 2 * kMostBackgroundRequests / kBatchRequests;

}  // namespace

void RequestPump::run(absl::FunctionRef<void(uint64_t unique)> on_interrupt) {
  const int device = fuse_session_fd(kernel_);
  ::fcntl(device, F_SETFL, O_NONBLOCK);
  for (size_t batch = 0; !stopped_ && fuse_session_exited(kernel_) == 0;) {
    if (buffer_ == Buffer()) buffer_ = buffers_.allocate(BufferPool::kLargeBytes);
    std::byte* request = buffer_.data() + kRequestOffset;
    const ssize_t size = ::read(device, request, BufferPool::kLargeBytes - kRequestOffset);
    if (size > 0) {
      const fuse_buf received{.size = static_cast<size_t>(size), .mem = request};
      kernel_flags_ |= offered_flags({request, received.size});
      translate_request({request, received.size});
      std::memcpy(&header_, request, sizeof(header_));
      if (header_.opcode == FUSE_INTERRUPT) on_interrupt(arguments<fuse_interrupt_in>().unique);
      fuse_session_process_buf(kernel_, &received);
      loop_.note_event();
      if (++batch == kBatchRequests || static_cast<size_t>(size) >= BufferPool::kLargeFromBytes) {
        batch = 0;
        loop_.yield();
      }
    } else if (errno != EAGAIN && errno != EINTR && errno != ENOENT) {
      return;
    } else if (batch = 0; !loop_.poll()) {
      loop_.wait_readable(device);
    }
  }
}

void RequestPump::stop() {
  stopped_ = true;
  loop_.cancel(fuse_session_fd(kernel_));
}

void RequestPump::catch_up() {
  pollfd queue{.fd = fuse_session_fd(kernel_), .events = POLLIN};
  for (size_t round = 0; round < kMostCatchUpRounds; ++round) {
    const bool is_empty = ::poll(&queue, 1, 0) != 1 || queue.revents != POLLIN;
    loop_.yield();
    if (is_empty) return;
  }
}

Slice RequestPump::keep(Bytes payload) {
  if (payload.size() >= BufferPool::kLargeFromBytes) {
    const Buffer whole = std::exchange(buffer_, {});
    return {whole + (payload.data() - whole.data()), payload.size()};
  }
  const Buffer copy = Buffer::allocate(payload.size());
  std::ranges::copy(payload, copy.data());
  return {copy, payload.size()};
}

}  // namespace sanfs::client
