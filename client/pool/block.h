// A block of the pool, as it lies in a member's memory, and what others may do to it there.
//
// Its holder takes no part in that, and may use the memory again at any moment. A peer that was
// frozen may write to it much later. So nothing is believed until it has been copied out, and found
// to match its name and its checksums.
#pragma once

#include "common/base/range_map.h"
#include "common/io/buffer.h"
#include "common/protocol/master.h"

namespace sanfs::client {

// What a block is, and what it holds.
struct BlockLabel {
  Big<InodeNumber> inode;
  Big<FileOffset> offset;
  Big<uint64_t> version;
  Big<uint32_t> length;
  Big<uint32_t> checksum;  // Of the name, and of the checksums of the pages.

  static BlockLabel of(const BlockName& name, Bytes page_checksums);
  [[nodiscard]] BlockName name() const { return {inode, offset, length, version}; }
};

// A region begins with an array of these.
struct BlockHeader {
  static constexpr uint64_t kValid = 1;
  static constexpr uint64_t kMaster = 2;
  static constexpr uint64_t kLocked = 4;  // It is being moved or changed.
  static constexpr uint64_t kForwards = 8;
  static constexpr uint64_t kUsableMaster = kValid | kMaster;

  // With a part of the version, so that a late atomic does not take hold of another block.
  static constexpr uint64_t state_of(const BlockName& name, uint64_t flags) {
    return (name.version << 8) | flags;
  }
  static constexpr uint64_t offset_of(uint32_t slot) { return slot * sizeof(BlockHeader); }

  uint64_t state = 0;
  BlockLabel label;
  Big<MemberId> next_member;  // Where it has gone, if it forwards.
  Big<uint64_t> next_offset;
  Big<uint32_t> next_slot;
  uint32_t was_read = 0;  // Set by peers, whose reads the holder does not see.
};
static_assert(sizeof(BlockHeader) == 64);

// A body is the data, and then a checksum for each page of it.
constexpr size_t body_bytes(uint32_t length) {
  return length + (blocks_for(length) * sizeof(uint32_t));
}
// Fills in `body`, without ever reading it.
BlockLabel seal(const BlockName& name, Bytes data, MutableBytes body);

// One member's region, by offsets.
class PoolMemory {
 public:
  struct Piece {
    uint64_t offset = 0;
    MutableBytes into;
  };

  virtual ~PoolMemory() = default;
  // All at once, and in no order.
  virtual Status read(std::span<const Piece> pieces) = 0;
  virtual Status write(uint64_t offset, Bytes from) = 0;
  virtual Result<uint64_t> compare_and_swap(uint64_t offset, uint64_t expected,
                                            uint64_t desired) = 0;
};

// Reads whole pages of the block, or up to its end. ENOENT if it is not there, EBUSY if it is
// locked, and EREMOTE if it has moved, in which case `master` now says where to.
Status read_block(PoolMemory& memory, Master& master, FileOffset from, MutableBytes into);

// Sends only `changes`, under the block's lock, and gives it a new version. Fails as above.
using BlockChanges = RangeMap<FileOffset, Buffer>;
Status patch_block(PoolMemory& memory, Master& master, const BlockChanges& changes,
                   uint64_t version);

// For a block that has been locked for the caller.
Status unlock_block(PoolMemory& memory, const Master& master, const BlockName& new_name);

}  // namespace sanfs::client
