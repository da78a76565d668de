#pragma once

#include "client/core/session.h"
#include "client/data/read_ahead.h"

namespace sanfs::client {

// One open of a regular file.
class OpenFile {
 public:
  // How far a write must have come before it returns.
  enum class Reach : uint8_t { kMemory, kDevice, kDurable };

  OpenFile(Session& session, Inode& file);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  [[nodiscard]] Inode& inode() const { return *file_; }

  // Short at the end of the file.
  Result<std::vector<Slice>> read(FileOffset offset, size_t size);

  // Appends if there is no `offset`.
  Status write(std::optional<FileOffset> offset, const Slice& bytes, Reach reach);

  Status sync();

  // Fails once for the writes to the file that have been lost since the last call.
  Status check_losses();

 private:
  Status commit();

  Session& session_;
  Pin file_;
  FileData& data_;
  uint64_t losses_seen_;
  bool has_written_ = false;
  ReadAhead read_ahead_;
};

}  // namespace sanfs::client
