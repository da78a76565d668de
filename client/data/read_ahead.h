#pragma once

#include <deque>

#include "client/data/file_data.h"

namespace sanfs::client {

// Serves one open file's reads. While they follow each other, or nearly, it keeps the devices busy
// with what comes next: twice as much as has been read in a row, up to a window.
class ReadAhead {
 public:
  ReadAhead(DataPath& path, FileData& file);

  Result<std::vector<Slice>> read(ByteRange range);

 private:
  struct Chunk {
    ByteRange range;
    std::optional<Result<Slice>> outcome;
    Condition ended;
  };

  void fetch(ByteRange range);
  void fetch_beyond(FileOffset position);
  void drop_if_idle();

  DataPath& path_;
  FileData& file_;
  uint64_t version_ = 0;
  FileOffset next_;
  uint64_t streak_bytes_ = 0;
  std::deque<std::shared_ptr<Chunk>> chunks_;  // Without a gap, and the first holds `next_`.
  bool recently_used_ = false;
  Chore expiry_;
};

}  // namespace sanfs::client
