#include "common/io/claims.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/hash.h"
#include "common/base/host.h"

namespace sanfs {
namespace {

constexpr unsigned kHolderBits = 32;
constexpr uint64_t kHolders = uint64_t{1} << kHolderBits;

struct flock lock_on(uint64_t first_byte, std::optional<ClientId> holder, short type) {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(first_byte + (raw(holder.value_or(ClientId())) % kHolders)),
          .l_len = static_cast<off_t>(holder ? 1 : kHolders)};
}

}  // namespace

Claims::Claims(const Descriptor& file, uint64_t identity)
    : file_(file.get()), first_byte_((identity << (kHolderBits + 1)) >> 1) {
  struct stat status{};
  ::fstat(file_, &status);
  const std::array<uint64_t, 4> scope{Host::current().boot, status.st_dev, status.st_ino, identity};
  scope_ = fingerprint(std::as_bytes(std::span(scope)));
}

Status Claims::share(ClientId holder, const std::string& device) const {
  struct flock lock = lock_on(first_byte_, holder, F_RDLCK);
  return ::fcntl(file_, F_OFD_SETLK, &lock) == 0 ? Status()
                                                 : fail_system(errno, "cannot lock " + device);
}

// The file may be open only for reading, so the lock is shared, and taken before the look for
// rivals.
Status Claims::take(ClientId holder, const std::string& device) const {
  TRY(share(holder, device));
  if (!is_taken(holder)) return {};
  struct flock lock = lock_on(first_byte_, holder, F_UNLCK);
  ::fcntl(file_, F_OFD_SETLK, &lock);
  return fail(EBUSY, "{} is in use by another program on this host", device);
}

bool Claims::is_taken(std::optional<ClientId> holder) const {
  struct flock lock = lock_on(first_byte_, holder, F_WRLCK);
  return ::fcntl(file_, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace sanfs
