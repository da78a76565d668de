#pragma once

#include <optional>
#include <vector>

#include "common/base/random.h"
#include "common/base/result.h"

namespace sanfs {

using Secret = std::array<std::byte, 32>;

// What every connection proves. Its file has a line of 64 hexadecimal digits for each secret, of
// which there are several only while it is being rotated. Any of them will do.
//
// The admin key is another such file, beside it, that compute hosts are not given.
struct ClusterKey {
  std::vector<Secret> secrets;  // The newest first.
  uint64_t fingerprint = 0;     // Of the first secret that its filesystem had.
  std::string file;

  [[nodiscard]] std::string admin_file() const { return file + ".admin"; }
  // As its file has it now. Running programs go on with what they had if that cannot be read.
  [[nodiscard]] ClusterKey current() const { return load(file).value_or(*this); }
  // None if this host has no admin key.
  [[nodiscard]] std::vector<Secret> admin_secrets() const;

  // In `path`, or if that is empty, under `stem` in the usual folder, with an admin key unless
  // there is one. The files are readable only by their owner, and never replace others.
  static Result<ClusterKey> create(Random& random, const std::string& path, const std::string& stem,
                                   std::optional<uint64_t> fingerprint = {});
  // Unless there is one. True if there was not.
  Result<bool> create_admin_key(Random& random) const;
  // In one step, in place of its file.
  Status save() const;

  static Result<ClusterKey> load(const std::string& path);
  // The key in `path`, or if that is empty, all that can be read in the usual folders.
  static Result<std::vector<ClusterKey>> load_any(const std::string& path);
  // Likewise, but it is an error if there are several.
  static Result<ClusterKey> load_only(const std::string& path);
  // Among those, the one with this fingerprint.
  static Result<ClusterKey> load_matching(const std::string& path, uint64_t fingerprint);
};

// Where this user's new keys go: /etc/sanfs for root, and else the user's own config folder.
std::string key_folder();
// What the key of a filesystem is called there.
inline std::string key_stem(std::string_view name, const UniqueId& id) {
  return fmt::format("{}-{:.8}", name, id.text());
}

}  // namespace sanfs
