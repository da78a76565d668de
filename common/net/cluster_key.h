#pragma once

#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/base/result.h"

namespace sanfs {

// The secret that every connection proves. Its file holds 64 hexadecimal digits.
struct ClusterKey {
  std::array<std::byte, 32> secret{};
  std::string file;  // That it was loaded from.

  [[nodiscard]] uint64_t fingerprint() const;

  // In `path`, or if that is empty, under `stem` in the usual folder. The file is readable only by
  // its owner, and never replaces another.
  static Result<ClusterKey> create(Random& random, const std::string& path,
                                   const std::string& stem);
  static Result<ClusterKey> load(const std::string& path);

  // The key in `path`, or if that is empty, all that can be read in the usual folders.
  static Result<std::vector<ClusterKey>> load_any(const std::string& path);

  // Among those, the one with this fingerprint.
  static Result<ClusterKey> load_matching(const std::string& path, uint64_t fingerprint);
};

// Where this user's new keys go: /etc/sanfs for root, and else the user's own config folder.
std::string key_folder();

}  // namespace sanfs
