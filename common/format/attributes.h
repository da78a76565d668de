#pragma once

#include <sys/stat.h>

#include "common/base/units.h"

namespace sanfs {

// An inode's POSIX attributes, as both sides hold them in memory.
struct Attributes {
  uint32_t mode = 0;
  uint32_t user = 0;
  uint32_t group = 0;
  uint32_t link_count = 0;
  uint32_t device = 0;
  uint64_t size = 0;
  uint64_t blocks = 0;
  Timestamp accessed;
  Timestamp modified;
  Timestamp changed;

  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_file() const { return S_ISREG(mode); }
  [[nodiscard]] bool is_symlink() const { return S_ISLNK(mode); }
};

}  // namespace sanfs
