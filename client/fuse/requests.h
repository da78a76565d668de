// Translates the kernel's requests into calls on the session. Each runs in a fiber of its own.
#pragma once

#include <fcntl.h>

#include "client/core/open_file.h"
#include "client/fuse/kernel_caches.h"
#include "client/fuse/waiters.h"
#include "common/base/latencies.h"
#include "common/base/log.h"

namespace sanfs::client {

// What the requests of one mount share.
struct Context {
  struct Handle {
    Handle(Session& client, Inode& inode, int open_flags);

    [[nodiscard]] int access() const { return flags & O_ACCMODE; }

    OpenFile file;
    int flags;
  };

  Context(HostLoop& loop, Session& client, Inode& top, fuse_session* kernel, size_t threads)
      : session(client),
        pump(loop, client.path.buffers, kernel),
        caches(loop, client, top, pump, kernel, threads),
        waiters(loop, client.path.server, kernel),
        requests(loop) {}

  OpenFile& file(uint64_t handle) { return handles.at(handle).file; }

  Session& session;
  RequestPump pump;
  KernelCaches caches;
  std::unordered_map<uint64_t, Handle> handles;
  uint64_t last_handle = 0;
  std::atomic<bool> greeted = false;
  absl::flat_hash_map<uint32_t, Latencies> latencies;  // By opcode.
  Waiters waiters;
  TaskGroup requests;
};

// libfuse's user data points to this, which is filled in before the first request.
using ContextSlot = std::unique_ptr<Context>;

inline Context& context_of(fuse_req_t request) {
  return **static_cast<ContextSlot*>(fuse_req_userdata(request));
}

// Runs `body(context)`, which either replies or returns an error. The request's own memory is gone
// by then, so `body` holds copies of what it needs.
template <class Body>
void serve(fuse_req_t request, Body body, fuse_ino_t second_inode = 0) {
  Context& context = context_of(request);
  context.requests.spawn(
      [=, &context, header = context.pump.header(), body = std::move(body)]() mutable {
        const Waiters::Entry waiting(context.waiters, header, second_inode);
        const Instant began_at = context.session.path.loop.now();
        context.session.path.activity.note(context.caches.number_of(header.nodeid), {.calls = 1});
        const Status status = body(context);
        context.latencies[header.opcode].note(context.session.path.loop.now() - began_at);
        if (status) return;
        if (!status.error().message.empty() && context.session.path.server.health()) {
          log::warning("{}", status.error().message);
        }
        fuse_reply_err(request, status.error().code);
      });
}

// For a request whose reply is only its outcome.
inline Status reply_done(fuse_req_t request, Status outcome) {
  if (outcome) fuse_reply_err(request, 0);
  return outcome;
}

inline NewInode new_inode(fuse_req_t request, mode_t mode) {
  const fuse_ctx& caller = *fuse_req_ctx(request);
  return {.mode = mode, .user = caller.uid, .group = caller.gid, .umask = caller.umask};
}

void add_name_requests(fuse_lowlevel_ops& table);
void add_attribute_requests(fuse_lowlevel_ops& table);
void add_file_requests(fuse_lowlevel_ops& table);
void add_data_requests(fuse_lowlevel_ops& table);
void add_lock_requests(fuse_lowlevel_ops& table);

}  // namespace sanfs::client
