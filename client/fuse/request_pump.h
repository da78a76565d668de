#pragma once

#include <fuse_lowlevel.h>

#include "client/data/data_path.h"
#include "common/io/uring_loop.h"

namespace sanfs::client {

// Takes requests from the kernel and hands them to libfuse, on the loop's own thread.
class RequestPump {
 public:
  RequestPump(UringLoop& loop, BufferPool& buffers, fuse_session* kernel)
      : loop_(loop), buffers_(buffers), kernel_(kernel) {}

  // Until the filesystem is unmounted, or `stop`.
  void run();
  void stop();

  // What the kernel can do, as FUSE_ flags of its protocol. Known from the first request on.
  [[nodiscard]] uint64_t kernel_flags() const { return kernel_flags_; }

  // Keeps bytes of the request that is being handed over. A large write is not copied.
  Slice keep(Bytes payload);

 private:
  UringLoop& loop_;
  BufferPool& buffers_;
  fuse_session* kernel_;
  Buffer buffer_;
  uint64_t kernel_flags_ = 0;
  bool stopped_ = false;
};

}  // namespace sanfs::client
