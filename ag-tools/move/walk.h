#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/core/open_file.h"
#include "client/core/session.h"

namespace sanfs::tools {

// How long work is watched and held back.
struct Supervision {
  uint64_t bytes_per_second = 0;  // Zero for as fast as it goes.
  // Told how far the work has come. An error ends it, where it can go on later.
  std::function<Status(uint64_t done_bytes, uint64_t total_bytes)> on_progress;
};

class Pace {
 public:
  Pace(Loop& loop, const Supervision& supervision)
      : loop_(loop), supervision_(supervision), due_(loop.now()) {}

  // Waits for as long as `worked_blocks` more are allowed to take.
  Status advance(uint64_t worked_blocks, uint64_t done_blocks, uint64_t total_blocks);

 private:
  Loop& loop_;
  const Supervision& supervision_;
  Instant due_;
};

struct Casualty {
  std::string path;
  std::string problem;
};

// Visits the mapped parts of files, each under an exclusive lease, in the order of their inodes.
class Walk {
 public:
  struct Piece {
    client::OpenFile& file;
    const client::Leases::Use& use;
    BlockRange blocks;  // One lease unit.
    std::vector<client::FileLayout::Run> runs;

    [[nodiscard]] client::FileData& data() const { return *file.inode().data; }
    // Writes bytes that the file has already to a new place, and leaves its times alone.
    [[nodiscard]] Status rewrite(FileOffset offset, const Slice& bytes) const;
  };
  struct Task {
    std::optional<AgNumber> ag;  // Only the runs there are of interest.
    BookmarkRecord from;
    std::function<Status(const Piece&)> visit;
    // Called for a file with unwritten extents on the AG.
    std::function<Status(client::OpenFile&)> visit_unwritten;
    // Called now and then, once all before the bookmark has been visited.
    std::function<Status(const BookmarkRecord&)> save;
    bool stops_at_failure = false;
  };

  Walk(client::Session& session, const Supervision& supervision, Task task)
      : session_(session), pace_(session.path.loop, supervision), task_(std::move(task)) {}

  Status run();

  uint64_t files = 0;
  uint64_t blocks = 0;
  std::vector<Casualty> casualties;

 private:
  using File = wire::FindFiles::File;

  Status for_each_page(absl::FunctionRef<Status(std::span<const File>)> visit);
  Status visit_batch(std::span<const File> batch);
  Status visit_file(const File& found, bool is_alone);
  Result<bool> visit_stretch(client::OpenFile& file, FileOffset offset);
  Status note_progress(const BookmarkRecord& reached);

  client::Session& session_;
  Pace pace_;
  Task task_;
  uint64_t total_blocks_ = 0;
  uint64_t skipped_blocks_ = 0;
  uint64_t paced_blocks_ = 0;
  Instant saved_at_;
  Status supervised_;
};

}  // namespace sanfs::tools
