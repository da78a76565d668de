// The SCSI commands. The table in commands.cpp says what each needs before it is run.
#pragma once

#include "srp-target/scsi/unit.h"

namespace sanfs::target {

inline constexpr uint32_t kLargestTransferBlocks = kMiB / kBlockBytes;
inline constexpr uint32_t kMostUnmapBlocks = kGiB / kBlockBytes;
inline constexpr uint32_t kMostUnmapRanges = 256;

// In identify.cpp.
Status inquiry(Task& task);
Status mode_sense(Task& task);
Status report_luns(Task& task);

// In blocks.cpp.
Status read_capacity(Task& task);
Status read_blocks(Task& task);
Status write_blocks(Task& task);
Status synchronize_cache(Task& task);
Status unmap(Task& task);

// In reserve.cpp.
Status reserve_in(Task& task);
Status reserve_out(Task& task);

// Builds the data that a command returns.
class Answer {
 public:
  // Appends each as a big-endian field of its own size.
  template <class... Numbers>
  Answer& add(Numbers... numbers) {
    (append(bytes_, packed_bytes(Big<Numbers>(numbers))), ...);
    return *this;
  }
  Answer& add_bytes(Bytes bytes) {
    append(bytes_, bytes);
    return *this;
  }
  Answer& pad_to(size_t size) {
    bytes_.resize(size);
    return *this;
  }
  // Sets the field at `at` to the number of bytes from `counted_from` on.
  template <class T>
  Answer& set_length(size_t at, size_t counted_from) {
    edit_as<Big<T>>(std::span(bytes_).subspan(at)) = static_cast<T>(bytes_.size() - counted_from);
    return *this;
  }
  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  ByteVector bytes_;
};

using Byte = uint8_t;
using Short = uint16_t;
using Word = uint32_t;

}  // namespace sanfs::target
