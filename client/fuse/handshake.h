// What this client and the kernel agree on in INIT, and what libfuse 3.14 does not know of.
#pragma once

#include <fuse_lowlevel.h>

#include "common/base/bytes.h"

namespace sanfs::client {

// FUSE_DIRECT_IO_ALLOW_MMAP, from Linux 6.6.
inline constexpr uint64_t kDirectIoAllowsMapping = uint64_t{1} << 36;

inline constexpr unsigned kMostBackgroundRequests = 4096;

// What the kernel calls a file that is made with O_TMPFILE.
inline constexpr std::string_view kTemporaryName = "/";

// libfuse's `init` callback.
void choose_capabilities(void* context, fuse_conn_info* connection);

// Adds our own flags to libfuse's reply. Call it between mounting and the first request.
void extend_handshake(fuse_session* kernel);

// What the kernel offers if `request` is INIT, and else nothing.
uint64_t offered_flags(Bytes request);

// Asks the kernel to forget those of these inodes that are not in use. It can from Linux 6.18.
void prune_inodes(fuse_session* kernel, std::span<fuse_ino_t> ids);

// Makes a TMPFILE a CREATE, which has the same form.
void translate_request(MutableBytes request);

}  // namespace sanfs::client
