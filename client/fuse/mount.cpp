#include "client/fuse/mount.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>

#include "client/fuse/handshake.h"
#include "client/fuse/metrics.h"
#include "client/fuse/requests.h"
#include "common/base/log.h"
#include "common/io/shell.h"
#include "common/io/signals.h"

namespace sanfs::client {
namespace {

constexpr unsigned kKernelReadAheadKiB = 4096;
// With a server that is away, at the end.
constexpr Duration kShortPatience = 1s;
constexpr Duration kLongPatience = 20s;

using Kernel = std::unique_ptr<fuse_session, void (*)(fuse_session*)>;

Result<Kernel> new_kernel_session(const MountOptions& options, ContextSlot& context) {
  char* list = nullptr;
  fuse_opt_add_opt(&list, "subtype=sanfs,default_permissions,nosuid,nodev");
  if (::geteuid() == 0) fuse_opt_add_opt(&list, "allow_other");
  fuse_opt_add_opt_escaped(&list, ("fsname=" + options.source).c_str());
  for (const std::string& option : options.kernel_options) fuse_opt_add_opt(&list, option.c_str());
  fuse_args arguments{};
  for (const char* word : {"mount.sanfs", "-o", static_cast<const char*>(list)}) {
    fuse_opt_add_arg(&arguments, word);
  }
  fuse_lowlevel_ops table{.init = choose_capabilities};
  add_name_requests(table);
  add_attribute_requests(table);
  add_file_requests(table);
  add_data_requests(table);
  add_lock_requests(table);
  Kernel kernel(fuse_session_new(&arguments, &table, sizeof(table), &context),
                fuse_session_destroy);
  fuse_opt_free_args(&arguments);
  std::free(list);
  if (!kernel) return fail(EINVAL, "libfuse refused the mount options");
  return kernel;
}

// Only root may raise the kernel's read-ahead. Other users' mounts rely on our own.
int try_mount(const std::string& mountpoint) {
  struct stat status{};
  if (::stat(mountpoint.c_str(), &status) != 0) return errno;
  std::ofstream(fmt::format("/sys/class/bdi/0:{}/read_ahead_kb", minor(status.st_dev)))
      << kKernelReadAheadKiB;
  return 0;
}

void configure(HostLoop& loop, Session& session, const MountOptions& options) {
  loop.set_poll_time(options.poll_time);
  session.access_times.set_policy(options.access_times);
  session.inodes.capacity = options.cached_inodes;
  session.path.write_behind.limit_bytes = session.path.read_ahead.limit_bytes =
      options.buffer_bytes / 2;
}

// Unsaved changes are kept until a server takes them, unless a signal asks for the end.
Status leave(Loop& loop, Session& session, const bool& is_hurried) {
  Instant seen_at = loop.now();
  bool has_lost = false;
  Chore watch(loop, [&] {
    if (session.path.server.is_connected()) seen_at = loop.now();
    const bool would_lose = session.has_unsaved_changes();
    if (loop.now() - seen_at < (would_lose ? kLongPatience : kShortPatience) ||
        (would_lose && !is_hurried)) {
      return watch.schedule(kShortPatience / 4);
    }
    has_lost = would_lose;
    log::warning("leaving without a word to the server, which is away");
    session.give_up();
  });
  watch.schedule();
  Status left = session.leave();
  if (has_lost) return fail(EIO, "no server came back in time, so the last changes are lost");
  return loop.now() - seen_at < kShortPatience ? left : Status();
}

// What a client that was killed leaves behind. Another kind of filesystem is not ours to touch.
Status remove_dead_mount(const std::string& mountpoint) {
  const std::filesystem::path path = std::filesystem::absolute(mountpoint) / "";
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), AT_STATX_FORCE_SYNC, STATX_TYPE, &status) == 0 ||
      errno != ENOTCONN)
    return {};
  const auto loop = TRY(HostLoop::create());
  const Status removed = loop->run_for_result([&] {
    return run_in_shell(*loop,
                        R"(findmnt -nt fuse.sanfs -M "$AT" >/dev/null && fusermount3 -uz -- "$AT")",
                        {{"AT", path.parent_path()}}, kLongPatience);
  });
  return removed ? removed : fail_system(ENOTCONN, "cannot mount on " + mountpoint);
}

Result<Pin> find_top(Session& session, const std::string& path) {
  auto top = session.find(path);
  if (top && (*top)->reported.is_directory()) return top;
  const int code = top ? ENOTDIR : top.error().code;
  std::ignore = session.leave();
  return fail_system(code, "cannot mount " + path);
}

}  // namespace

Result<std::string> check_mountpoint(const std::string& mountpoint) {
  if (::access("/dev/fuse", R_OK | W_OK) != 0) {
    return fail(errno,
                "{}; run 'modprobe fuse' and let this user open it, or start the container with "
                "--device /dev/fuse --cap-add SYS_ADMIN",
                fail_system(errno, "cannot open /dev/fuse").error().message);
  }
  TRY(remove_dead_mount(mountpoint));
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(mountpoint, error);
  if (!error && std::filesystem::is_directory(path, error)) return path.string();
  return fail_system(error ? error.value() : ENOTDIR, "cannot mount on " + mountpoint);
}

Status serve_mount(HostLoop& loop, Session& session, const MountOptions& options,
                   const std::string& mountpoint, absl::FunctionRef<void()> on_ready) {
  bool ending = false;
  Condition changed;
  const auto end = [&] {
    ending = true;
    changed.notify_all();
  };
  bool is_hurried = false;
  const StopSignals signals(loop, [&] {
    is_hurried = true;
    end();
  });

  const Pin top = TRY(find_top(session, options.directory));
  configure(loop, session, options);
  const auto metrics = TRY(Exporter::start(loop, options.metrics_address, "sanfs_client_"));
  ContextSlot context;
  const Kernel kernel = TRY(new_kernel_session(options, context));
  if (fuse_session_mount(kernel.get(), mountpoint.c_str()) != 0) {
    return fail(EPERM, "cannot mount on {}", mountpoint);
  }
  extend_handshake(kernel.get());
  context = std::make_unique<Context>(loop, session, *top, kernel.get(), options.threads);
  session.leases.set_upper_cache(&context->caches);
  TaskGroup pumping(loop);
  pumping.spawn([&] {
    context->pump.run([&](uint64_t unique) { context->waiters.on_interrupt(unique); });
    context->caches.on_unmounted();
    end();
  });

  const int error = SideThread(loop).run([&] { return try_mount(mountpoint); });
  if (error == 0) {
    const Exporter::Source source(metrics.get(),
                                  std::bind_front(sample_metrics, std::ref(*context)));
    on_ready();
    if (metrics) metrics->log_address();
    changed.wait([&] { return ending; });
  }

  // Notifications can wait for requests, so the pump outlives them.
  Status left = leave(loop, session, is_hurried);
  session.leases.wait_for_recalls();
  session.leases.set_upper_cache(nullptr);
  context->caches.wait_for_notifications();
  context->pump.stop();
  pumping.join();
  context.reset();
  fuse_session_unmount(kernel.get());
  if (error != 0) return fail_system(error, "cannot use " + mountpoint);
  return left;
}

}  // namespace sanfs::client
