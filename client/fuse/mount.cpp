#include "client/fuse/mount.h"

#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>

#include "client/fuse/handshake.h"
#include "client/fuse/requests.h"
#include "common/io/signals.h"

namespace sanfs::client {
namespace {

constexpr unsigned kKernelReadAheadKiB = 4096;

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

void configure(UringLoop& loop, Session& session, const MountOptions& options) {
  loop.set_poll_time(options.poll_time);
  session.access_times.set_policy(options.access_times);
  session.inodes.capacity = options.cached_inodes;
  session.path.write_behind.limit_bytes = session.path.read_ahead.limit_bytes =
      options.buffer_bytes / 2;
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
                fail_system(errno, "cannot open /dev/fuse").value().message);
  }
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(mountpoint, error);
  if (!error && std::filesystem::is_directory(path, error)) return path.string();
  return fail_system(error ? error.value() : ENOTDIR, "cannot mount on " + mountpoint);
}

Status serve_mount(UringLoop& loop, Session& session, const MountOptions& options,
                   const std::string& mountpoint, absl::FunctionRef<void()> on_ready) {
  bool ending = false;
  Condition changed;
  const auto end = [&] {
    ending = true;
    changed.notify_all();
  };
  const StopSignals signals(loop, end);

  const Pin top = TRY(find_top(session, options.directory));
  configure(loop, session, options);
  ContextSlot context;
  const Kernel kernel = TRY(new_kernel_session(options, context));
  if (fuse_session_mount(kernel.get(), mountpoint.c_str()) != 0) {
    return fail(EPERM, "cannot mount on {}", mountpoint);
  }
  extend_handshake(kernel.get());
  context = std::make_unique<Context>(loop, session, *top, kernel.get());
  session.leases.set_upper_cache(&context->caches);
  TaskGroup pumping(loop);
  pumping.spawn([&] {
    context->pump.run();
    context->caches.on_unmounted();
    end();
  });

  const int error = SideThread(loop).run([&] { return try_mount(mountpoint); });
  if (error == 0) {
    on_ready();
    changed.wait([&] { return ending; });
  }

  // Notifications can wait for requests, so the pump outlives them.
  Status left = session.leave();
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
