#pragma once

#include <sys/stat.h>

#include <optional>

#include "common/base/units.h"

namespace sanfs {

// What writers have done to a file that the server's attributes do not show yet.
struct Progress {
  uint64_t size = 0;  // The file is at least this long.
  uint64_t new_blocks = 0;
  std::optional<Timestamp> modified;

  void include(const Progress& other) {
    size = std::max(size, other.size);
    new_blocks += other.new_blocks;
    modified = std::max(modified, other.modified);
  }
};

// An inode's POSIX attributes, as both sides hold them in memory.
struct Attributes {
  uint32_t mode = 0;
  uint32_t user = 0;
  uint32_t group = 0;
  uint32_t link_count = 0;
  uint32_t device = 0;
  uint32_t extended_bytes = 0;  // Of all its extended attributes, encoded.
  uint64_t size = 0;
  uint64_t blocks = 0;
  Timestamp accessed;
  Timestamp modified;
  Timestamp changed;
  InodeNumber quota_tree{};  // The top of the one that it lies in, if any.

  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_file() const { return S_ISREG(mode); }
  [[nodiscard]] bool is_symlink() const { return S_ISLNK(mode); }

  // Writers report in any order, so the latest time wins, unless it was set into the future.
  void include(const Progress& progress) {
    size = std::max(size, progress.size);
    blocks += progress.new_blocks;
    if (!progress.modified) return;
    modified = modified > changed ? *progress.modified : std::max(modified, *progress.modified);
    changed = std::max(changed, *progress.modified);
  }
};

}  // namespace sanfs
