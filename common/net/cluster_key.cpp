#include "common/net/cluster_key.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace sanfs {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSystemKeyFolder = "/etc/sanfs";
constexpr size_t kMostSecrets = 8;
// Marks the fingerprint, where it is not that of the last secret.
constexpr std::string_view kFingerprintWord = "for:";

std::string text_of(const ClusterKey& key) {
  std::string text;
  if (key.fingerprint != sanfs::fingerprint(key.secrets.back()))
    text = fmt::format("{}{:016x}\n", kFingerprintWord, key.fingerprint);
  for (const Secret& secret : key.secrets)
    text += absl::BytesToHexString(std::string(as_text(secret))) + "\n";
  return text;
}

Status sync_folder_of(const std::string& path) {
  const Descriptor folder(::open(fs::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  return folder && ::fsync(folder.get()) == 0 ? Status()
                                              : fail_system(errno, "cannot write the key " + path);
}

// With the owner and the mode of `like`, if any.
Status write_new_file(const std::string& path, const std::string& text,
                      const struct stat* like = nullptr) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST)
    return fail(EEXIST, "{} exists, and a key is never overwritten; name a new file with --key",
                path);
  if (!file) return fail_system(errno, "cannot create the key " + path);
  const bool is_written =
      (like == nullptr || (::fchown(file.get(), like->st_uid, like->st_gid) == 0 &&
                           ::fchmod(file.get(), like->st_mode) == 0)) &&
      ::write(file.get(), text.data(), text.size()) == std::ssize(text) && ::fsync(file.get()) == 0;
  Status outcome =
      is_written ? sync_folder_of(path) : fail_system(errno, "cannot write the key " + path);
  if (!outcome) ::unlink(path.c_str());
  return outcome;
}

bool parse_hex(std::string_view digits, MutableBytes into) {
  size_t length = 0;
  return sodium_hex2bin(reinterpret_cast<unsigned char*>(into.data()), into.size(), digits.data(),
                        digits.size(), nullptr, &length, nullptr) == 0 &&
         length == into.size();
}

}  // namespace

std::string key_folder() {
  if (::geteuid() == 0) return kSystemKeyFolder;
  const char* config = std::getenv("XDG_CONFIG_HOME");
  if (config != nullptr && *config != '\0') return fs::path(config) / "sanfs";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".config/sanfs" : kSystemKeyFolder;
}

std::vector<Secret> ClusterKey::admin_secrets() const {
  const auto key = load(admin_file());
  if (!key && key.error().code == EINVAL) log::warning("{}", key.error().text());
  return key.value_or(ClusterKey()).secrets;
}

Result<ClusterKey> ClusterKey::create(Random& random, const std::string& path,
                                      const std::string& stem,
                                      std::optional<uint64_t> fingerprint) {
  if (path.empty()) {
    std::error_code error;
    fs::create_directories(key_folder(), error);
    if (error) return fail_system(error.value(), "cannot create " + key_folder());
    return create(random, fmt::format("{}/{}.key", key_folder(), stem), stem, fingerprint);
  }
  const auto secret = random.next<Secret>();
  ClusterKey key{{secret}, fingerprint.value_or(sanfs::fingerprint(secret)), fs::absolute(path)};
  TRY(write_new_file(path, text_of(key)));
  const auto admin = key.create_admin_key(random);
  if (admin) return key;
  ::unlink(path.c_str());
  return fail(admin.error());
}

Result<bool> ClusterKey::create_admin_key(Random& random) const {
  if (std::error_code ignored; fs::exists(admin_file(), ignored)) return false;
  const auto secret = random.next<Secret>();
  TRY(write_new_file(admin_file(), text_of({{secret}, sanfs::fingerprint(secret)})));
  return true;
}

Status ClusterKey::save() const {
  if (secrets.size() > kMostSecrets)
    return fail(ENOSPC, "{} has {} secrets already; run `sanfs key retire`", file, kMostSecrets);
  std::error_code error;
  const std::string real = fs::canonical(file, error);
  struct stat status{};
  if (error || ::stat(real.c_str(), &status) != 0)
    return fail_system(errno, "cannot find the key " + file);
  const std::string draft = real + ".new";
  ::unlink(draft.c_str());
  TRY(write_new_file(draft, text_of(*this), &status));
  if (::rename(draft.c_str(), real.c_str()) != 0)
    return fail_system(errno, "cannot replace the key " + file);
  return sync_folder_of(real);
}

Result<ClusterKey> ClusterKey::load(const std::string& path) {
  auto invalid =
      fail(EINVAL, "{} is not a cluster key, which has 64 hexadecimal digits to a line", path);
  const std::string text = TRY(read_text_file(path));
  ClusterKey key{.file = fs::absolute(path)};
  std::optional<Big<uint64_t>> named;
  for (const auto piece : absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
    const std::string_view word(piece.data(), piece.size());
    const bool is_sound =
        word.starts_with(kFingerprintWord)
            ? parse_hex(word.substr(kFingerprintWord.size()), packed_room(named.emplace()))
            : parse_hex(word, key.secrets.emplace_back());
    if (!is_sound) return invalid;
  }
  if (key.secrets.empty() || key.secrets.size() > kMostSecrets) return invalid;
  key.fingerprint = named.value_or(sanfs::fingerprint(key.secrets.back()));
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

Result<ClusterKey> ClusterKey::load_only(const std::string& path) {
  const auto keys = TRY(load_any(path));
  if (keys.size() > 1)
    return fail(EINVAL, "there are several keys in {}; name one with --key", key_folder());
  return keys.front();
}

Result<ClusterKey> ClusterKey::load_matching(const std::string& path, uint64_t fingerprint) {
  const auto keys = TRY(load_any(path));
  const auto key = std::ranges::find(keys, fingerprint, &ClusterKey::fingerprint);
  if (key != keys.end()) return *key;
  if (!path.empty()) return fail(EKEYREJECTED, "{} is the key of another filesystem", path);
  return fail(ENOKEY, "this filesystem's key is not in {}; name it with --key", key_folder());
}

}  // namespace sanfs
