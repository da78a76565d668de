#include "ag-tools/move/walk.h"

#include <ranges>

#include "ag-tools/move/find_files.h"
#include "common/format/records.h"

namespace sanfs::tools {
namespace {

constexpr uint64_t kStretchBytes = 8 * Portion::kUnitBytes;  // Under one lease.
constexpr size_t kMostFilesAtOnce = 64;
constexpr Duration kSaveInterval = 1s;
constexpr Duration kLongestSleep = 200ms;

}  // namespace

Status Pace::advance(uint64_t worked_blocks, uint64_t done_blocks, uint64_t total_blocks) {
  if (supervision_.bytes_per_second > 0) {
    const double seconds = static_cast<double>(worked_blocks * kBlockBytes) /
                           static_cast<double>(supervision_.bytes_per_second);
    due_ = std::max(due_ + std::chrono::duration_cast<Duration>(1s * seconds), loop_.now());
  }
  while (true) {
    if (supervision_.on_progress)
      TRY(supervision_.on_progress(done_blocks * kBlockBytes,
                                   std::max(done_blocks, total_blocks) * kBlockBytes));
    if (loop_.now() >= due_) return {};
    loop_.sleep(std::min(kLongestSleep, due_ - loop_.now()));
  }
}

Status Walk::Piece::rewrite(FileOffset offset, const Slice& bytes) const {
  TRY(file.write(use, {offset, bytes}));
  data().forget_modified();
  return {};
}

Status Walk::for_each_page(absl::FunctionRef<Status(std::span<const File>)> visit) {
  wire::FindFiles search;
  if (task_.ag) search.set_ag(raw(*task_.ag));
  return find_files(session_.path.server, search, [&](const FoundFiles& page) {
    return visit(std::vector(page.begin(), page.end()));
  });
}

Status Walk::run() {
  const auto is_behind = [&](const File& file) {
    return InodeNumber{file.inode()} < task_.from.inode;
  };
  TRY(for_each_page([&](std::span<const File> page) {
    for (const File& file : page) total_blocks_ += file.blocks();
    for (const File& file : page | std::views::take_while(is_behind))
      skipped_blocks_ += file.blocks();
    return pace_.advance(0, skipped_blocks_, total_blocks_);
  }));
  saved_at_ = session_.path.loop.now();
  return for_each_page([&](std::span<const File> page) -> Status {
    page = {std::ranges::find_if_not(page, is_behind), page.end()};
    while (!page.empty()) {
      size_t count = 1;
      for (uint64_t sum = page.front().blocks(); count < std::min(page.size(), kMostFilesAtOnce);
           ++count) {
        sum += page[count].blocks();
        if (sum * kBlockBytes > kStretchBytes) break;
      }
      TRY(visit_batch(page.first(count)));
      page = page.subspan(count);
    }
    return {};
  });
}

Status Walk::visit_batch(std::span<const File> batch) {
  TRY(for_each_at_once(session_.path.loop, batch, [&](const File& file) -> Status {
    const Status visited = visit_file(file, batch.size() == 1);
    TRY(supervised_);
    if (visited) ++files;
    if (visited || visited.error().code == ESTALE) return {};  // It may have been removed.
    wire::GetPath request;
    request.set_inode(file.inode());
    casualties.push_back({TRY(session_.path.server.call(request)).path(), visited.error().text()});
    if (!task_.stops_at_failure && visited.error().code != ENOSPC) return {};
    return fail(visited.error().code, "at {}: {}", casualties.back().path,
                casualties.back().problem);
  }));
  return note_progress({InodeNumber{batch.back().inode() + 1}});
}

// A part that fails does not keep the rest from being visited.
Status Walk::visit_file(const File& found, bool is_alone) {
  const InodeNumber number{found.inode()};
  TRY(session_.leases.acquire(number));
  client::OpenFile file(session_, *TRY(session_.inodes.pin_described(number)), Access::kWrite);
  Status outcome;
  if (found.has_unwritten() && task_.visit_unwritten) outcome = task_.visit_unwritten(file);

  FileOffset offset = number == task_.from.inode ? task_.from.offset.get() : FileOffset();
  while (true) {
    const Result<bool> has_data = visit_stretch(file, offset);
    if (!has_data && (task_.stops_at_failure || has_data.error().code != EIO))
      return fail(has_data.error());
    if (!has_data && outcome) outcome = fail(has_data.error());
    offset = offset + kStretchBytes;
    // Only with a lease that reaches the end is the size certain.
    if (offset >= file.inode().data->size() || !has_data.value_or(true)) {
      const Result<FileOffset> next = file.seek(offset, true);
      if (!next) return next.error().code == ENXIO ? outcome : fail(next.error());
      offset = *next - (next->value % Portion::kUnitBytes);
    }
    if (is_alone) TRY(note_progress({number, offset}));
  }
}

// False if it is all a hole.
Result<bool> Walk::visit_stretch(client::OpenFile& file, FileOffset offset) {
  client::FileData& data = *file.inode().data;
  const auto stretch =
      ByteRange::of(offset, kStretchBytes).intersect({{}, FileOffset(kLargestFileBytes)});
  session_.write_behind.make_room();
  const client::Leases::Use use = TRY(file.prepare(stretch, [] { return true; }));
  std::vector<Piece> pieces;
  bool has_data = false;
  for (FileOffset at = offset; at < std::min(stretch.end, data.size());
       at = at + Portion::kUnitBytes) {
    Piece piece{file, use, blocks_of(ByteRange::of(at, Portion::kUnitBytes))};
    piece.runs.assign_range(TRY(data.locate(piece.blocks)));
    has_data = has_data || !piece.runs.empty();
    std::erase_if(piece.runs,
                  [&](const auto& run) { return task_.ag && run.location.ag != *task_.ag; });
    for (const auto& run : piece.runs) blocks += run.blocks.length();
    if (!piece.runs.empty()) pieces.push_back(std::move(piece));
  }
  TRY(for_each_at_once(session_.path.loop, pieces, task_.visit));
  return has_data;
}

Status Walk::note_progress(const BookmarkRecord& reached) {
  const Loop& loop = session_.path.loop;
  supervised_ = pace_.advance(blocks - paced_blocks_, skipped_blocks_ + blocks, total_blocks_);
  paced_blocks_ = blocks;
  if (!task_.save || (supervised_ && loop.now() < saved_at_ + kSaveInterval)) return supervised_;
  saved_at_ = loop.now();
  if (Status saved = task_.save(reached); supervised_) supervised_ = std::move(saved);
  return supervised_;
}

}  // namespace sanfs::tools
