#pragma once

#include "common/base/bytes.h"
#include "common/base/result.h"
#include "common/base/units.h"

namespace sanfs::target {

using VolumeBlock = Position<struct VolumeBlockAxis>;
using VolumeRange = Range<VolumeBlock>;

// `bytes` holds the blocks from `first` on.
template <class Span>
Span part_of(Span bytes, VolumeBlock first, VolumeRange part) {
  return bytes.subspan((part.begin - first) * kBlockBytes, part.length() * kBlockBytes);
}

inline VolumeRange range_of(VolumeBlock first, Bytes bytes) {
  return VolumeRange::of(first, bytes.size() / kBlockBytes);
}

// The blocks of a volume, at one of its layers. They keep a BlockDevice's promises.
class Space {
 public:
  virtual ~Space() = default;

  [[nodiscard]] virtual uint64_t block_count() const = 0;
  // Fails if a device that it needs is missing.
  [[nodiscard]] virtual Status health() const = 0;

  // Within the volume.
  virtual Status read(VolumeBlock first, MutableBytes into) = 0;
  virtual Status write(VolumeBlock first, Bytes from) = 0;
  // Frees the space under these blocks, if it can. They then hold zeros or what they did.
  virtual Status discard(VolumeRange range) = 0;
  virtual Status flush() = 0;
};

}  // namespace sanfs::target
