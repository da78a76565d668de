#include "common/io/host_devices.h"

#include <fcntl.h>
#include <glob.h>

#include <filesystem>
#include <set>

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/io/file_device.h"

namespace sanfs {
namespace {

namespace fs = std::filesystem;

fs::path device_node(const fs::path& sysfs_entry) { return "/dev" / sysfs_entry.filename(); }

// The multipath device that `device` is one path of, or else `device`.
fs::path prefer_multipath(const fs::path& device) {
  std::error_code ignored;
  if (!fs::is_block_file(device, ignored)) return device;
  for (const auto& holder :
       fs::directory_iterator("/sys/class/block" / device.filename() / "holders", ignored)) {
    if (read_text_file(holder.path() / "dm/uuid").value_or("").starts_with("mpath-")) {
      return device_node(holder.path());
    }
  }
  return device;
}

}  // namespace

std::vector<std::string> expand_pattern(const std::string& pattern) {
  glob_t matches{};
  ::glob(pattern.c_str(), GLOB_TILDE, nullptr, &matches);
  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  return paths;
}

Result<std::unique_ptr<BlockDevice>> HostDevices::open(const std::string& path, Access access) {
  return open_file_device(loop_, path, access);
}

Status HostDevices::create(const std::string& path, uint64_t bytes) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return fail_system(errno, "cannot create " + path);
  const Descriptor folder(::open(fs::path(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (folder && ::ftruncate(file.get(), static_cast<off_t>(bytes)) == 0 &&
      ::fsync(file.get()) == 0 && ::fsync(folder.get()) == 0) {
    return {};
  }
  const int error = errno;
  ::unlink(path.c_str());
  return fail_system(error, fmt::format("cannot give {} {}", path, format_size(bytes)));
}

Status HostDevices::destroy(const std::string& path) {
  if (::unlink(path.c_str()) == 0) return {};
  return fail_system(errno, "cannot remove " + path);
}

// The kernel deals out device names afresh at each boot. Files stay where they were put.
bool HostDevices::is_stable_path(const std::string& path) const {
  std::error_code ignored;
  return patterns_.empty() && fs::is_regular_file(path, ignored);
}

std::vector<std::string> HostDevices::candidates(const std::string& path) const {
  std::set<std::string> found;
  const auto consider = [&](const fs::path& candidate) {
    std::error_code error;
    const fs::path real = fs::canonical(candidate, error);
    if (!error) found.insert(prefer_multipath(real));
  };
  if (patterns_.empty()) {
    consider(path);
    for (const auto& entry : expand_pattern("/sys/class/block/*")) consider(device_node(entry));
  }
  for (const auto& pattern : patterns_) std::ranges::for_each(expand_pattern(pattern), consider);
  return {found.begin(), found.end()};
}

}  // namespace sanfs
