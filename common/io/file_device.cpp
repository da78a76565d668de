#include "common/io/file_device.h"

#include <fcntl.h>
#include <liburing.h>
#include <sys/stat.h>

#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/host.h"
#include "common/io/kernel_reservations.h"

namespace sanfs {
namespace {

uint64_t scope_of(const struct stat& status) {
  const std::array<uint64_t, 3> scope{Host::current().boot, status.st_dev, status.st_ino};
  return fingerprint(std::as_bytes(std::span(scope)));
}

class FileDevice final : public BlockDevice {
 public:
  FileDevice(UringLoop& loop, std::string path, Descriptor file, Access access,
             const struct stat& status)
      : loop_(loop),
        path_(std::move(path)),
        file_(std::move(file)),
        access_(access),
        block_count_(std::max<off_t>(::lseek(file_.get(), 0, SEEK_END), 0) / kBlockBytes),
        scope_(scope_of(status)) {
    if (S_ISBLK(status.st_mode)) {
      reservations_ = kernel_reservations(loop, file_.get(), status.st_rdev, path_);
    }
  }

  [[nodiscard]] const std::string& name() const override { return path_; }
  [[nodiscard]] uint64_t block_count() const override { return block_count_; }

  Status read(BlockAddress first, MutableBytes into) override {
    return transfer("read", first, into, io_uring_prep_read);
  }

  Status write(BlockAddress first, Bytes from) override {
    return transfer("write", first, from, io_uring_prep_write);
  }

  Status flush() override {
    const int status = loop_.perform([&](io_uring_sqe* entry) {
      io_uring_prep_fsync(entry, file_.get(), IORING_FSYNC_DATASYNC);
    });
    if (status < 0) return as_io_error(-status, "cannot flush " + path_);
    return {};
  }

  // A claim is a lock on one byte, owned by the open file. Each request in flight holds a reference
  // to that file, so the lock outlives a killed process until its last write has ended.
  Status claim(ClientId holder) override {
    struct flock lock = lock_on(holder);
    if (access_ == Access::kRead) lock.l_type = F_RDLCK;
    if (::fcntl(file_.get(), F_OFD_SETLK, &lock) == 0) return {};
    if (errno == EAGAIN) return fail(EBUSY, "{} is in use by another program on this host", path_);
    return fail_system(errno, "cannot lock " + path_);
  }

  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override {
    struct flock lock = lock_on(holder);
    return ::fcntl(file_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
  }

  [[nodiscard]] uint64_t claim_scope() const override { return scope_; }
  Reservations* reservations() override { return reservations_.get(); }

 private:
  static struct flock lock_on(std::optional<ClientId> holder) {
    return {.l_type = F_WRLCK,
            .l_whence = SEEK_SET,
            .l_start = holder ? static_cast<off_t>(raw(*holder)) : 0,
            .l_len = holder ? 1 : 0};
  }

  static Failure as_io_error(int code, std::string_view what) {
    if (code == EBADE) return fail(EBADE, "{}: this host has been fenced", what);
    return fail(code == ENOSPC ? ENOSPC : EIO, "{}", fail_system(code, what).error().message);
  }

  template <class Span, class Prepare>
  Status transfer(std::string_view verb, BlockAddress first, Span memory, Prepare prepare) {
    if (first.value > block_count_ || memory.size() / kBlockBytes > block_count_ - first.value) {
      return fail(EIO, "cannot {} block {} of {}: it lies past the end", verb, first.value, path_);
    }
    for (uint64_t offset = first.value * kBlockBytes; !memory.empty();) {
      const int done = loop_.perform([&](io_uring_sqe* entry) {
        prepare(entry, file_.get(), memory.data(), memory.size(), offset);
      });
      if (done <= 0) {
        return as_io_error(done < 0 ? -done : EIO, fmt::format("cannot {} block {} of {}", verb,
                                                               offset / kBlockBytes, path_));
      }
      memory = memory.subspan(done);
      offset += done;
    }
    return {};
  }

  UringLoop& loop_;
  std::string path_;
  Descriptor file_;
  Access access_;
  uint64_t block_count_;
  uint64_t scope_;
  std::unique_ptr<Reservations> reservations_;
};

}  // namespace

Result<std::unique_ptr<BlockDevice>> open_file_device(UringLoop& loop, const std::string& path,
                                                      Access access) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return fail_system(errno, "cannot open " + path);
  if (!S_ISBLK(status.st_mode) && !S_ISREG(status.st_mode)) {
    return fail(ENOTBLK, "{} is neither a block device nor an image file", path);
  }
  const int mode = access == Access::kRead ? O_RDONLY : O_RDWR;
  Descriptor file(::open(path.c_str(), mode | O_DIRECT | O_CLOEXEC));
  if (!file && errno == EINVAL) {
    return fail(EINVAL, "{} lies on a filesystem without direct I/O; put it on a disk", path);
  }
  if (!file) return fail_system(errno, "cannot open " + path);
  return std::make_unique<FileDevice>(loop, path, std::move(file), access, status);
}

}  // namespace sanfs
