#include <sys/file.h>

#include "client/fuse/requests.h"

namespace sanfs::client {
namespace {

wire::Lock lock_of(fuse_req_t request, const fuse_file_info& handle, ByteRange range, int type) {
  wire::Lock lock;
  lock.set_inode(raw(context_of(request).file(handle.fh).inode().number));
  lock.set_owner(handle.lock_owner);
  to_wire(range, lock.mutable_range());
  if (type != F_UNLCK) lock.set_kind(type == F_WRLCK ? wire::Lock::EXCLUSIVE : wire::Lock::SHARED);
  return lock;
}

wire::Lock lock_of(fuse_req_t request, const fuse_file_info& handle, const struct flock& given) {
  const FileOffset start(given.l_start);
  const auto range = given.l_len == 0 ? ByteRange::from(start) : ByteRange::of(start, given.l_len);
  wire::Lock lock = lock_of(request, handle, range, given.l_type);
  lock.set_process(given.l_pid);
  return lock;
}

void on_getlk(fuse_req_t request, fuse_ino_t /*number*/, fuse_file_info* handle,
              struct flock* given) {
  serve(request, [=, lock = lock_of(request, *handle, *given)](Context& context) -> Status {
    const wire::Lock obstacle = TRY(context.session.locks.test(lock));
    const ByteRange range = from_wire(obstacle.range());
    struct flock found{.l_type = F_UNLCK};
    if (obstacle.kind() != wire::Lock::NONE) {
      found.l_type = obstacle.kind() == wire::Lock::SHARED ? F_RDLCK : F_WRLCK;
    }
    found.l_start = static_cast<off_t>(range.begin.value);
    found.l_len = range == ByteRange::from(range.begin) ? 0 : static_cast<off_t>(range.length());
    found.l_pid = static_cast<pid_t>(obstacle.process());
    fuse_reply_lock(request, &found);
    return {};
  });
}

Status wait_for_lock(fuse_req_t request, Locks& locks, const wire::Lock& lock, uint64_t handle) {
  if (fuse_req_interrupted(request) != 0) return fail(EINTR);
  uint64_t ticket = locks.new_ticket();
  const auto cancel = [](fuse_req_t interrupted, void* data) {
    context_of(interrupted).session.locks.cancel(*static_cast<uint64_t*>(data));
  };
  fuse_req_interrupt_func(request, cancel, &ticket);
  Status outcome = locks.set(lock, handle, ticket);
  fuse_req_interrupt_func(request, nullptr, nullptr);
  return outcome;
}

void set_lock(fuse_req_t request, wire::Lock lock, uint64_t handle, bool waits) {
  serve(request, [=, lock = std::move(lock)](Context& context) {
    Locks& locks = context.session.locks;
    return reply_done(request, waits && lock.kind() != wire::Lock::NONE
                                   ? wait_for_lock(request, locks, lock, handle)
                                   : locks.set(lock, handle));
  });
}

void on_setlk(fuse_req_t request, fuse_ino_t /*number*/, fuse_file_info* handle,
              struct flock* given, int waits) {
  set_lock(request, lock_of(request, *handle, *given), handle->fh, waits != 0);
}

void on_flock(fuse_req_t request, fuse_ino_t /*number*/, fuse_file_info* handle, int operation) {
  int type = F_UNLCK;
  if ((operation & LOCK_UN) == 0) type = (operation & LOCK_EX) != 0 ? F_WRLCK : F_RDLCK;
  wire::Lock lock = lock_of(request, *handle, ByteRange::all(), type);
  lock.set_is_flock(true);
  set_lock(request, std::move(lock), handle->fh, (operation & LOCK_NB) == 0);
}

}  // namespace

void add_lock_requests(fuse_lowlevel_ops& table) {
  table.getlk = on_getlk;
  table.setlk = on_setlk;
  table.flock = on_flock;
}

}  // namespace sanfs::client
