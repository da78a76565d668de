#include "common/net/cluster_key.h"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sodium.h>

#include <filesystem>
#include <set>

#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/text.h"

namespace sanfs {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSystemKeyFolder = "/etc/sanfs";

}  // namespace

std::string key_folder() {
  if (::geteuid() == 0) return kSystemKeyFolder;
  const char* config = std::getenv("XDG_CONFIG_HOME");
  if (config != nullptr && *config != '\0') return fs::path(config) / "sanfs";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".config/sanfs" : kSystemKeyFolder;
}

uint64_t ClusterKey::fingerprint() const { return sanfs::fingerprint(secret); }

Result<ClusterKey> ClusterKey::create(Random& random, const std::string& path,
                                      const std::string& stem) {
  if (path.empty()) {
    std::error_code error;
    fs::create_directories(key_folder(), error);
    if (error) return fail_system(error.value(), "cannot create " + key_folder());
    return create(random, fmt::format("{}/{}.key", key_folder(), stem), stem);
  }
  ClusterKey key{random.next<decltype(secret)>(), path};
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST) {
    return fail(EEXIST, "{} exists, and a key is never overwritten; name a new file with --key",
                path);
  }
  if (!file) return fail_system(errno, "cannot create the key " + path);
  const std::string line = absl::BytesToHexString(std::string(as_text(key.secret))) + "\n";
  const Descriptor folder(::open(fs::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (folder && ::write(file.get(), line.data(), line.size()) == std::ssize(line) &&
      ::fsync(file.get()) == 0 && ::fsync(folder.get()) == 0) {
    return key;
  }
  const int error = errno;
  ::unlink(path.c_str());
  return fail_system(error, "cannot write the key " + path);
}

Result<ClusterKey> ClusterKey::load(const std::string& path) {
  const std::string digits = TRY(read_text_file(path));
  ClusterKey key{.file = std::filesystem::absolute(path)};
  size_t length = 0;
  const int status =
      sodium_hex2bin(reinterpret_cast<unsigned char*>(key.secret.data()), key.secret.size(),
                     digits.data(), digits.size(), nullptr, &length, nullptr);
  if (status != 0 || length != key.secret.size()) {
    return fail(EINVAL, "{} is not a cluster key, which is one line of 64 hexadecimal digits",
                path);
  }
  return key;
}

Result<std::vector<ClusterKey>> ClusterKey::load_any(const std::string& path) {
  std::vector<ClusterKey> keys;
  if (!path.empty()) {
    keys.push_back(TRY(load(path)));
    return keys;
  }
  Error problem{ENOKEY, fmt::format("there is no cluster key in {}; copy the one that mkmds wrote "
                                    "there, or name it with --key (key= when mounting)",
                                    key_folder())};
  for (const std::string& folder : std::set<std::string>{key_folder(), kSystemKeyFolder}) {
    std::error_code absent;
    for (const auto& file : fs::directory_iterator(folder, absent)) {
      if (file.path().extension() != ".key") continue;
      if (const auto key = load(file.path())) {
        keys.push_back(*key);
      } else {
        problem = key.error();
      }
    }
  }
  if (keys.empty()) return fail(problem);
  return keys;
}

Result<ClusterKey> ClusterKey::load_matching(const std::string& path, uint64_t fingerprint) {
  const auto keys = TRY(load_any(path));
  const auto key = std::ranges::find(keys, fingerprint, &ClusterKey::fingerprint);
  if (key != keys.end()) return *key;
  if (!path.empty()) return fail(EKEYREJECTED, "{} is the key of another filesystem", path);
  return fail(ENOKEY, "this filesystem's key is not in {}; name it with --key", key_folder());
}

}  // namespace sanfs
