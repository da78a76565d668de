#pragma once

#include "client/core/session.h"
#include "client/data/read_ahead.h"

namespace sanfs::client {

// One open of a regular file.
//
// Reading and writing each have two steps, for a caller that must know when the wait for a lease is
// over. The first step's Use must last until the second has returned.
class OpenFile {
 public:
  // How far a write must have come before it returns.
  enum class Reach : uint8_t { kMemory, kDevice, kDurable };

  struct Write {
    std::optional<FileOffset> offset;  // Without one, it appends.
    Slice bytes;
    Reach reach = Reach::kMemory;
    bool from_mapping = false;  // Then it cannot make the file longer.
  };

  // The parts of fallocate, which are done in this order.
  struct Reshaping {
    bool punches = false;
    bool allocates = false;
    bool extends = false;
  };

  OpenFile(Session& session, Inode& file, Access access);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  [[nodiscard]] Inode& inode() const { return *file_; }

  // Short at the end of the file.
  Result<std::vector<Slice>> read(ByteRange range);
  Result<Leases::Use> prepare(ByteRange range, absl::FunctionRef<bool()> for_writing_too);
  Result<std::vector<Slice>> read(const Leases::Use& use, ByteRange range);

  // Returns where the bytes went.
  Result<ByteRange> write(const Write& write);
  Result<Leases::Use> prepare(const Write& write);
  Result<ByteRange> write(const Leases::Use& use, const Write& write);

  // Returns how many bytes it copied, which is fewer at the end of `source` or before an error.
  Result<uint64_t> copy_from(OpenFile& source, ByteRange range, FileOffset to, Reach reach);

  Status reshape(ByteRange range, Reshaping reshaping);
  Result<FileOffset> seek(FileOffset offset, bool data);

  Status sync();

  // Fails once for the writes to the file that have been lost since the last call.
  Status check_losses();

 private:
  Status commit();
  Status require_no_eviction() const;
  Result<Leases::Use> use(absl::FunctionRef<Portion()> needed,
                          Leases::Purpose purpose = Leases::Purpose::kOrdinary);

  Session& session_;
  Pin file_;
  FileData& data_;
  Access access_;
  uint64_t losses_seen_;
  uint64_t evictions_seen_;
  bool has_written_ = false;
  ReadAhead read_ahead_;
};

}  // namespace sanfs::client
