#pragma once

#include "common/io/block_device.h"
#include "common/io/buffer.h"

namespace sanfs::client {

// Small files are cut from an AG one after another and written back together. This joins the small
// writes of one turn of the loop that are neighbours on the device.
class WriteGatherer {
 public:
  // For less than this, one more write to the device costs more than a copy does.
  static constexpr size_t kSmallBytes = 64 * kKiB;
  // Each write has the rest of its last row to itself.
  WriteGatherer(Loop& loop, BufferPool& buffers, uint64_t row_blocks)
      : loop_(loop), buffers_(buffers), row_bytes_(row_blocks * kBlockBytes) {}

  Status write(BlockDevice& device, BlockAddress address, const Slice& from);

 private:
  struct Write {
    BlockAddress address;
    Bytes bytes;
    Fiber* fiber = nullptr;
    Status outcome;
  };

  Status write_together(BlockDevice& device, std::span<Write* const> neighbours);

  Loop& loop_;
  BufferPool& buffers_;
  size_t row_bytes_;
  std::vector<Write*> waiting_;
};

}  // namespace sanfs::client
