#include "ag-tools/admin/warm.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "ag-tools/admin/mounts.h"
#include "ag-tools/admin/progress_meter.h"
#include "common/base/descriptor.h"
#include "common/base/host.h"
#include "common/base/text.h"
#include "common/io/block_device.h"
#include "common/io/side_thread.h"

namespace sanfs::tools {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFilesAtOnce = 8;
constexpr uint64_t kStretchBytes = 64 * kMiB;

struct File {
  fs::path path;
  uint64_t bytes = 0;
};

// Returns how much the pool has in all.
Result<uint64_t> require_member(Caller& server, const std::string& path) {
  const std::string mountpoint = TRY(mount_of(path)).mountpoint;
  const auto pool = TRY(server.call(wire::GetPool()));
  uint64_t lent_bytes = 0;
  bool is_member = false;
  for (const wire::GetPool::Member& member : pool.members()) {
    lent_bytes += member.report().figures().lent_bytes();
    is_member |= member.presence().boot() == Host::current().boot &&
                 member.report().mountpoint() == mountpoint;
  }
  if (!is_member)
    return fail(EINVAL, "{} is not in the pool; mount it with -o pool=SIZE", mountpoint);
  return lent_bytes;
}

// Follows no link below the top, and stays on its filesystem.
struct Search {
  Status visit(const fs::path& path) {
    struct stat status{};
    if ((device ? ::lstat : ::stat)(path.c_str(), &status) != 0) return note_failure(path, errno);
    if (status.st_dev != device.value_or(status.st_dev)) return {};
    device = status.st_dev;
    if (S_ISREG(status.st_mode)) return add(path, status);
    if (!S_ISDIR(status.st_mode)) return {};
    std::error_code error;
    for (fs::directory_iterator entry(path, error); entry != fs::directory_iterator();
         entry.increment(error))
      TRY(visit(entry->path()));
    return note_failure(path, error.value());
  }

  // Its writer has to step down, or what that mount reads would be known to no other.
  Status add(const fs::path& path, const struct stat& status) {
    wire::Inspect request;
    request.set_inode(status.st_ino);
    if (const auto told = server.call(request); !told && told.error().code != ESTALE)
      return fail(told.error());
    files.emplace_back(path, status.st_size);
    total_bytes += status.st_size;
    return {};
  }

  Status note_failure(const fs::path& path, int error) {
    if (error != 0 && error != ENOENT)
      failures.push_back({{"path", path}, {"problem", Error{error}.text()}});
    return {};
  }

  Caller& server;
  std::optional<dev_t> device;
  std::vector<File> files;
  uint64_t total_bytes = 0;
  Report failures = Report::array();
};

// Past the kernel's cache, which would keep the mount from seeing the reads. Returns an errno.
int read_stretch(const Descriptor& file, uint64_t begin, uint64_t end) {
  thread_local std::vector<Block> room(kMiB / kBlockBytes);
  for (uint64_t at = begin; at < end; at += kMiB) {
    if (::pread(file.get(), room.data(), round_up(std::min(kMiB, end - at), kBlockBytes),
                static_cast<off_t>(at)) < 0)
      return errno;
  }
  return 0;
}

}  // namespace

Result<Report> warm_pool(HostLoop& loop, Caller& server, const std::string& path) {
  const uint64_t lent_bytes = TRY(require_member(server, path));
  TRY(inode_at(path));  // Then the server knows of all that this mount has made.
  Search search{server};
  TRY(search.visit(path));

  ProgressMeter meter(loop, "warming");
  SideThreads threads(loop, kFilesAtOnce);
  Mutex turns(kFilesAtOnce);
  uint64_t done_bytes = 0;
  TRY(for_each_at_once(loop, search.files, [&](const File& file) {
    const std::scoped_lock turn(turns);
    const Descriptor opened(
        ::open(file.path.c_str(), O_RDONLY | O_DIRECT | O_NONBLOCK | O_CLOEXEC));
    int error = opened ? 0 : errno;
    for (uint64_t at = 0; at < file.bytes && error == 0; at += kStretchBytes) {
      const uint64_t end = std::min(file.bytes, at + kStretchBytes);
      error = threads.run([&] { return read_stretch(opened, at, end); });
      meter.show(done_bytes += error == 0 ? end - at : 0, search.total_bytes);
    }
    return search.note_failure(file.path, error);
  }));

  std::string done =
      fmt::format("Read {} in {}.", format_size(done_bytes), count_of(search.files.size(), "file"));
  if (done_bytes > lent_bytes)
    done +=
        fmt::format(" The pool has only {}, so not all of it has stayed.", format_size(lent_bytes));
  return Report{{"done", done},
                {"ok", search.failures.empty()},
                {"files", search.files.size()},
                {"bytes", done_bytes},
                {"failures", search.failures}};
}

}  // namespace sanfs::tools
