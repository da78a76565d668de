#include "client/fuse/handshake.h"

#include <linux/fuse.h>

#include "client/fuse/requests.h"

namespace sanfs::client {
namespace {

constexpr uint64_t kOwnFlags =
    FUSE_INIT_EXT | FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2 | kDirectIoAllowsMapping;

// The first reply is the one to INIT. Every later one passes through, on whichever thread.
ssize_t write_reply(int device, iovec* parts, int count, void* user_data) {
  Context& context = **static_cast<ContextSlot*>(user_data);
  if (!context.greeted.exchange(true) && count == 2 && parts[1].iov_len == sizeof(fuse_init_out)) {
    const uint64_t flags = kOwnFlags & context.pump.kernel_flags();
    auto& reply = *static_cast<fuse_init_out*>(parts[1].iov_base);
    reply.flags |= static_cast<uint32_t>(flags);
    reply.flags2 |= static_cast<uint32_t>(flags >> 32);
  }
  return ::writev(device, parts, count);
}

ssize_t read_request(int device, void* into, size_t size, void* /*user_data*/) {
  return ::read(device, into, size);
}

}  // namespace

void choose_capabilities(void* /*context*/, fuse_conn_info* connection) {
  connection->want = connection->capable &
                     (FUSE_CAP_ASYNC_DIO | FUSE_CAP_ASYNC_READ | FUSE_CAP_DONT_MASK |
                      FUSE_CAP_EXPLICIT_INVAL_DATA | FUSE_CAP_FLOCK_LOCKS | FUSE_CAP_POSIX_ACL |
                      FUSE_CAP_POSIX_LOCKS | FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_READDIRPLUS);
  connection->max_write = kMiB;
  connection->max_background = kMostBackgroundRequests;
  connection->congestion_threshold = kMostBackgroundRequests;
}

void extend_handshake(fuse_session* kernel) {
  const fuse_custom_io io{.writev = write_reply, .read = read_request};
  INVARIANT(fuse_session_custom_io(kernel, &io, fuse_session_fd(kernel)) == 0);
}

uint64_t offered_flags(Bytes request) {
  struct Init {
    fuse_in_header header;
    fuse_init_in body;
  };
  const auto& init = *reinterpret_cast<const Init*>(request.data());
  if (request.size() < sizeof(Init) || init.header.opcode != FUSE_INIT) return 0;
  return init.body.flags | (uint64_t{init.body.flags2} << 32);
}

void prune_inodes(fuse_session* kernel, std::span<fuse_ino_t> ids) {
  constexpr int32_t kNotifyPrune = 9;
  struct Notice {
    fuse_out_header header;
    uint32_t count;
    std::array<uint32_t, 3> padding;
  };
  Notice notice{{static_cast<uint32_t>(sizeof(Notice) + ids.size_bytes()), kNotifyPrune},
                static_cast<uint32_t>(ids.size())};
  const std::array parts{iovec{&notice, sizeof(notice)}, iovec{ids.data(), ids.size_bytes()}};
  std::ignore = ::writev(fuse_session_fd(kernel), parts.data(), parts.size());
}

void translate_request(MutableBytes request) {
  auto& header = *reinterpret_cast<fuse_in_header*>(request.data());
  if (header.opcode == FUSE_TMPFILE) header.opcode = FUSE_CREATE;
}

}  // namespace sanfs::client
