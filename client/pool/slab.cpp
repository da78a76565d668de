#include "client/pool/slab.h"

namespace sanfs::client {

uint64_t Slab::take(uint64_t bytes, uint32_t owner) {
  bytes = padded(bytes);
  const auto [length, offset] = holes_.extract(holes_.lower_bound({bytes, 0})).value();
  if (length > bytes) holes_.emplace(length - bytes, offset + bytes);
  pieces_[offset] = {static_cast<uint32_t>(bytes), owner};
  free_bytes_ -= bytes;
  return offset;
}

void Slab::release(uint64_t offset) {
  const uint64_t bytes = pieces_.at(offset).bytes;
  const auto next = pieces_.erase(pieces_.find(offset));
  const uint64_t begin =
      next == pieces_.begin() ? begin_ : std::prev(next)->first + std::prev(next)->second.bytes;
  const uint64_t end = next == pieces_.end() ? end_ : next->first;
  holes_.erase({offset - begin, begin});
  holes_.erase({end - (offset + bytes), offset + bytes});
  holes_.emplace(end - begin, begin);
  free_bytes_ += bytes;
}

uint32_t Slab::owner_beside_largest_hole() const {
  const auto next = pieces_.lower_bound(holes_.rbegin()->second);
  return (next == pieces_.end() ? std::prev(next) : next)->second.owner;
}

}  // namespace sanfs::client
