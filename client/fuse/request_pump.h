#pragma once

#include <fuse_lowlevel.h>
#include <linux/fuse.h>

#include "client/data/data_path.h"
#include "common/io/host_loop.h"

namespace sanfs::client {

// Takes requests from the kernel and hands them to libfuse, on the loop's own thread.
class RequestPump {
 public:
  RequestPump(HostLoop& loop, BufferPool& buffers, fuse_session* kernel)
      : loop_(loop), buffers_(buffers), kernel_(kernel) {}

  // Until the filesystem is unmounted, or `stop`.
  void run(absl::FunctionRef<void(uint64_t unique)> on_interrupt);
  void stop();

  // Returns when the requests that the kernel has queued by now have begun.
  void catch_up();

  // What the kernel can do, as FUSE_ flags of its protocol. Known from the first request on.
  [[nodiscard]] uint64_t kernel_flags() const { return kernel_flags_; }

  // The request that is being handed over, for the flags that libfuse does not pass on.
  [[nodiscard]] const fuse_in_header& header() const { return header_; }
  template <class Arguments>
  [[nodiscard]] const Arguments& arguments() const {
    return *reinterpret_cast<const Arguments*>(buffer_.data() + kRequestOffset +
                                               sizeof(fuse_in_header));
  }

  // Keeps bytes of the request that is being handed over. A large write is not copied.
  Slice keep(Bytes payload);

 private:
  // A request starts here in its buffer, which puts a write's data on a block boundary.
  static constexpr size_t kRequestOffset =
      kBlockBytes - sizeof(fuse_in_header) - sizeof(fuse_write_in);

  HostLoop& loop_;
  BufferPool& buffers_;
  fuse_session* kernel_;
  Buffer buffer_;
  fuse_in_header header_{};
  uint64_t kernel_flags_ = 0;
  bool stopped_ = false;
};

}  // namespace sanfs::client
