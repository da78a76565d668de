#include "ag-tools/admin/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <set>

#include "common/base/descriptor.h"

namespace sanfs::tools {
namespace {

namespace fs = std::filesystem;

// For each mount point, its server, which is empty for any other kind of filesystem.
std::map<fs::path, std::string> read_mounts() {
  std::map<fs::path, std::string> mounts;
  FILE* table = ::setmntent("/proc/self/mounts", "r");
  if (table == nullptr) return mounts;
  while (const mntent* mount = ::getmntent(table)) {
    const std::string_view source = mount->mnt_fsname;
    const bool ours = std::string_view(mount->mnt_type) == "fuse.sanfs";
    mounts[mount->mnt_dir] = ours ? source.substr(0, source.find(":/")) : "";
  }
  ::endmntent(table);
  return mounts;
}

}  // namespace

Result<Mount> mount_of(const std::string& path) {
  std::error_code error;
  fs::path above = fs::canonical(path, error);
  if (error) return fail_system(error.value(), "cannot find " + path);
  auto mounts = read_mounts();
  while (!mounts.contains(above) && above.has_relative_path()) above = above.parent_path();
  if (mounts[above].empty()) return fail(EINVAL, "{} is not on a sanfs mount", path);
  return Mount{above, mounts[above]};
}

Result<InodeNumber> inode_at(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return fail_system(errno, "cannot find " + path);
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
    return fail(EINVAL, "{} is neither a regular file nor a directory", path);
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || ::fsync(file.get()) != 0) return fail_system(errno, "cannot sync " + path);
  return InodeNumber{status.st_ino};
}

Result<std::string> default_server() {
  std::set<std::string> servers;
  for (const auto& [mountpoint, server] : read_mounts()) {
    if (!server.empty()) servers.insert(server);
  }
  if (servers.size() > 1)
    return fail(EINVAL, "several filesystems are mounted; pick one with --mds");
  return servers.empty() ? "localhost" : *servers.begin();
}

}  // namespace sanfs::tools
