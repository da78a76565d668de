#include "client/fuse/request_pump.h"

#include <fcntl.h>
#include <linux/fuse.h>

namespace sanfs::client {
namespace {

constexpr Duration kPollTime = 50us;

// A request starts here in its buffer, which puts a write's data on a block boundary.
constexpr size_t kRequestOffset = kBlockBytes - sizeof(fuse_in_header) - sizeof(fuse_write_in);

}  // namespace

void RequestPump::run() {
  const int device = fuse_session_fd(kernel_);
  ::fcntl(device, F_SETFL, O_NONBLOCK);
  for (Instant last_request; !stopped_ && fuse_session_exited(kernel_) == 0;) {
    if (buffer_ == Buffer()) buffer_ = buffers_.allocate(BufferPool::kLargeBytes);
    std::byte* request = buffer_.data() + kRequestOffset;
    const ssize_t size = ::read(device, request, BufferPool::kLargeBytes - kRequestOffset);
    if (size > 0) {
      const fuse_buf received{.size = static_cast<size_t>(size), .mem = request};
      fuse_session_process_buf(kernel_, &received);
      loop_.yield();
      last_request = loop_.now();
    } else if (errno != EAGAIN && errno != EINTR && errno != ENOENT) {
      return;
    } else if (loop_.now() < last_request + kPollTime) {
      loop_.yield();
    } else {
      loop_.wait_readable(device);
    }
  }
}

void RequestPump::stop() {
  stopped_ = true;
  loop_.cancel(fuse_session_fd(kernel_));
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
