#pragma once

#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/base/result.h"

namespace sanfs {

// The secret that every connection proves. Its file holds 64 hexadecimal digits.
struct ClusterKey {
  std::array<std::byte, 32> secret{};

  [[nodiscard]] uint64_t fingerprint() const;

  // Readable only by its owner, and never over an existing file.
  [[nodiscard]] Status save(const std::string& path) const;

  static Result<ClusterKey> load(const std::string& path);

  // The key in `path`, or if that is empty, all that can be read in the usual folders.
  static Result<std::vector<ClusterKey>> load_any(const std::string& path);

  // Among those, the one with this fingerprint.
  static Result<ClusterKey> load_matching(const std::string& path, uint64_t fingerprint);
};

// Where this user's new keys go: /etc/sanfs for root, and else the user's own config folder.
std::string key_folder();

}  // namespace sanfs
