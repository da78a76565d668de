#include "common/io/file_device.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/descriptor.h"
#include "common/io/claims.h"
#include "common/io/kernel_reservations.h"

namespace sanfs {
namespace {

class FileDevice final : public BlockDevice {
 public:
  FileDevice(HostLoop& loop, std::string path, Descriptor file, const struct stat& status)
      : loop_(loop),
        path_(std::move(path)),
        file_(std::move(file)),
        block_count_(count_blocks()),
        claims_(file_) {
    if (S_ISBLK(status.st_mode)) {
      reservations_ = kernel_reservations(loop, file_.get(), status.st_rdev, path_);
    }
  }

  [[nodiscard]] const std::string& name() const override { return path_; }
  [[nodiscard]] uint64_t block_count() const override { return block_count_; }

  Status read(BlockAddress first, MutableBytes into) override {
    return transfer("read", first, into, &HostLoop::read);
  }

  Status write(BlockAddress first, Bytes from) override {
    return transfer("write", first, from, &HostLoop::write);
  }

  Status flush() override {
    const int status = loop_.sync_data(file_.get());
    if (status < 0) return as_io_error(-status, "cannot flush " + path_);
    return {};
  }

  Status zero(BlockAddress first, uint64_t count) override {
    const int status = loop_.allocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                      first.value * kBlockBytes, count * kBlockBytes);
    if (status == -EOPNOTSUPP) return fail(ENOTSUP);
    return status < 0 ? as_io_error(-status, "cannot zero blocks of " + path_) : Status();
  }

  Status measure() override {
    block_count_ = count_blocks();
    return {};
  }

  Status claim(ClientId holder) override { return claims_.take(holder, path_); }
  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override {
    return claims_.is_taken(holder);
  }
  [[nodiscard]] uint64_t claim_scope() const override { return claims_.scope(); }
  Reservations* reservations() override { return reservations_.get(); }

 private:
  [[nodiscard]] uint64_t count_blocks() const {
    return std::max<off_t>(::lseek(file_.get(), 0, SEEK_END), 0) / kBlockBytes;
  }

  static Failure as_io_error(int code, std::string_view what) {
    if (code == EBADE) return fail(EBADE, "{}: this host has been fenced", what);
    return fail(code == ENOSPC ? ENOSPC : EIO, "{}", fail_system(code, what).error().message);
  }

  template <class Span>
  Status transfer(std::string_view verb, BlockAddress first, Span memory,
                  int (HostLoop::*move)(int, Span, uint64_t)) {
    if (first.value > block_count_ || memory.size() / kBlockBytes > block_count_ - first.value) {
      return fail(EIO, "cannot {} block {} of {}: it lies past the end", verb, first.value, path_);
    }
    for (uint64_t offset = first.value * kBlockBytes; !memory.empty();) {
      const int done = (loop_.*move)(file_.get(), memory, offset);
      if (done == -ENOSPC && count_blocks() < block_count_)
        return fail(EIO, "{} has shrunk", path_);
      if (done <= 0) {
        return as_io_error(done < 0 ? -done : EIO, fmt::format("cannot {} block {} of {}", verb,
                                                               offset / kBlockBytes, path_));
      }
      memory = memory.subspan(done);
      offset += done;
    }
    return {};
  }

  HostLoop& loop_;
  std::string path_;
  Descriptor file_;
  uint64_t block_count_;
  Claims claims_;
  std::unique_ptr<Reservations> reservations_;
};

}  // namespace

Result<std::unique_ptr<BlockDevice>> open_file_device(HostLoop& loop, const std::string& path,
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
  return std::make_unique<FileDevice>(loop, path, std::move(file), status);
}

}  // namespace sanfs
