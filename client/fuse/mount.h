#pragma once

#include "client/core/session.h"
#include "client/fuse/mount_options.h"
#include "common/io/host_loop.h"

namespace sanfs::client {

// Fails, saying what to do, unless this user can mount on `mountpoint`. Returns its full path.
Result<std::string> check_mountpoint(const std::string& mountpoint);

// Mounts `session`, calls `on_ready` once the mount works, and serves it until it is unmounted or a
// signal asks for the end. Then writes everything out.
Status serve_mount(HostLoop& loop, Session& session, const MountOptions& options,
                   const std::string& mountpoint, absl::FunctionRef<void()> on_ready);

}  // namespace sanfs::client
