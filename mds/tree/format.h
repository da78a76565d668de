#pragma once

#include "common/format/records.h"
#include "common/io/world.h"

namespace sanfs::mds {

inline constexpr uint64_t kSmallestMetadataBytes = 16 * kMiB;

struct FormatOptions {
  UniqueId filesystem;
  std::string name;
  uint64_t key_fingerprint = 0;
  uint32_t root_user = 0;
  uint32_t root_group = 0;
  uint32_t name_hash_bits = kNameHashBits;  // Tests use few, to make names collide.
};

// Makes `device` the metadata device of an empty filesystem with no AGs. It writes the journal and
// a few dozen other blocks, whatever the device's size.
Status format_metadata_device(World& world, BlockDevice& device, const FormatOptions& options,
                              BlockDevice* mirror = nullptr);

}  // namespace sanfs::mds
