#include "client/data/activity.h"

#include <ranges>

namespace sanfs::client {
namespace {

constexpr Duration kWatchTime = 15s;
constexpr size_t kMostCountedFiles = 65536;
constexpr size_t kMostReportedFiles = 20;
// A call is taken for as much work as this many bytes.
constexpr uint64_t kBytesPerCall = 64 * kKiB;

void describe(const Activity::Load& load, wire::Activity::Load& out) {
  out.set_read_bytes(load.read_bytes);
  out.set_written_bytes(load.written_bytes);
  out.set_calls(load.calls);
}

}  // namespace

void Activity::note_by_file(InodeNumber inode, const Load& load) {
  recent_.add(load);
  if (by_file_.size() < kMostCountedFiles || by_file_.contains(inode)) by_file_[inode].add(load);
}

wire::Activity Activity::report() {
  wire::Activity activity;
  if (std::exchange(is_watched_, true))
    activity.set_interval_us((loop_.now() - reported_at_) / 1us);
  reported_at_ = loop_.now();
  expiry_.schedule(kWatchTime);
  describe(std::exchange(recent_, {}), *activity.mutable_total());
  std::vector<std::pair<InodeNumber, Load>> files(by_file_.begin(), by_file_.end());
  by_file_ = {};
  std::ranges::sort(files, std::greater(), [](const auto& file) {
    return std::pair(
        file.second.read_bytes + file.second.written_bytes + (file.second.calls * kBytesPerCall),
        file.first);
  });
  for (const auto& [inode, load] : files | std::views::take(kMostReportedFiles)) {
    wire::Activity::Load& file = *activity.add_files();
    file.set_inode(raw(inode));
    describe(load, file);
  }
  return activity;
}

void Activity::stop_if_unwatched() {
  const Duration left = reported_at_ + kWatchTime - loop_.now();
  if (left > 0ns) return expiry_.schedule(left);
  is_watched_ = false;
  recent_ = {};
  by_file_ = {};
}

}  // namespace sanfs::client
