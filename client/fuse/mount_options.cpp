#include "client/fuse/mount_options.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/base/text.h"
#include "common/srp/control.h"

namespace sanfs::client {
namespace {

constexpr uint64_t kFewestInodes = 1024;
constexpr uint64_t kMostInodes = 1'000'000'000;
constexpr Duration kLongestPoll = 10ms;
constexpr uint64_t kMostThreads = 256;
constexpr uint64_t kFewestBufferBytes = 8 * kMiB;
constexpr uint64_t kFewestPoolBytes = 4 * kMiB;

constexpr auto kKernelOptions = std::to_array<std::string_view>(
    {"allow_other", "async", "atime", "default_permissions", "dev", "dirsync", "exec", "noatime",
     "nodev", "noexec", "nosuid", "ro", "rw", "suid", "sync"});

// These speak to mount(8) or to systemd, or ask for what is so anyway.
constexpr auto kIgnoredOptions =
    std::to_array<std::string_view>({"_netdev", "auto", "defaults", "group", "lazytime", "noauto",
                                     "nofail", "nolazytime", "nouser", "owner", "user", "users"});

Result<uint64_t> parse_count(const std::string& option, const std::string& value, uint64_t least,
                             uint64_t most) {
  uint64_t count = 0;
  if (absl::SimpleAtoi(value, &count) && least <= count && count <= most) return count;
  return fail(EINVAL, "'{}' needs a number from {} to {}", option, least, most);
}

Result<uint64_t> parse_bytes(const std::string& option, const std::string& value, uint64_t least) {
  const uint64_t bytes = TRY(parse_size(value));
  if (bytes < least) return fail(EINVAL, "'{}' needs at least {}", option, format_size(least));
  return bytes;
}

Status apply(const std::string& option, MountOptions& parsed) {
  const std::string value = option.substr(option.find('=') + 1);
  if (option.starts_with("key=")) {
    parsed.key_file = value;
  } else if (option.starts_with("inodes=")) {
    parsed.cached_inodes = TRY(parse_count(option, value, kFewestInodes, kMostInodes));
  } else if (option.starts_with("threads=")) {
    parsed.threads = TRY(parse_count(option, value, 1, kMostThreads));
  } else if (option.starts_with("poll=")) {
    parsed.poll_time = 1us * TRY(parse_count(option, value, 0, kLongestPoll / 1us));
  } else if (option.starts_with("buffers=")) {
    parsed.buffer_bytes = TRY(parse_bytes(option, value, kFewestBufferBytes));
  } else if (option.starts_with("metrics=")) {
    parsed.metrics_address = value;
  } else if (option.starts_with("pool=")) {
    parsed.pool_bytes = value == "0" ? 0 : TRY(parse_bytes(option, value, kFewestPoolBytes));
  } else if (option.starts_with("pool_listen=")) {
    parsed.pool_address = TRY(Address::parse(value, 0));
  } else if (option.starts_with("pool_consistency=")) {
    if (value != "strong" && value != "weak")
      return fail(EINVAL, "pool_consistency takes strong or weak, not '{}'", value);
    parsed.is_weak = value == "weak";
  } else if (option == "allow_suid" || option == "allow_dev") {
    // First, so that `nosuid` or `nodev` wins wherever mount(8) has put it.
    parsed.kernel_options.insert(parsed.kernel_options.begin(),
                                 option.substr(option.find('_') + 1));
  } else if (option == "nodiratime") {
    parsed.access_times.of_directories = false;
  } else if (option == "relatime") {
    return apply("atime", parsed);
  } else if (std::ranges::contains(kKernelOptions, option)) {
    if (option == "atime" || option == "noatime") parsed.access_times.of_files = option == "atime";
    if (option == "ro" || option == "rw") parsed.read_only = option == "ro";
    parsed.kernel_options.push_back(option);
  } else if (!std::ranges::contains(kIgnoredOptions, option) && !option.starts_with("x-") &&
             !option.starts_with("comment=")) {
    return fail(EINVAL, "'{}' is not a mount option; --help lists them", option);
  }
  return {};
}

}  // namespace

Result<MountOptions> MountOptions::parse(const std::string& source, const std::string& options) {
  const size_t path = source.find(":/");
  if (path == std::string::npos) {
    return fail(EINVAL, "'{}' is not a filesystem; write HOST:/ or HOST:PORT:/", source);
  }
  MountOptions parsed{
      .source = source,
      .servers = TRY(Address::parse_list(source.substr(0, path))),
      .directory = std::filesystem::path(source.substr(path + 1)).lexically_normal()};

  bool in_devices = false;  // Its patterns are separated by commas, as the options are.
  for (const std::string& option : split_list(options)) {
    const std::string value = option.substr(option.find('=') + 1);
    in_devices = option.starts_with("devices=") ||
                 (in_devices && (option.starts_with('/') || srp::is_volume_address(option)));
    if (in_devices && !value.empty()) {
      parsed.device_patterns.push_back(
          srp::is_volume_address(value) ? value : std::filesystem::absolute(value).string());
    } else {
      TRY(apply(option, parsed));
    }
  }
  if (parsed.pool_bytes == 0 && (parsed.is_weak || parsed.pool_address))
    return fail(EINVAL, "pool_consistency and pool_listen need pool=SIZE");
  if (parsed.read_only) parsed.access_times.of_files = false;
  return parsed;
}

}  // namespace sanfs::client
