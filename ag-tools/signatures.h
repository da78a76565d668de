// The marks that other filesystems and volume managers leave on a device.
#pragma once

#include "common/base/descriptor.h"
#include "common/io/block_device.h"

namespace sanfs::tools {

// Empty if libblkid knows nothing on it.
Result<std::string> describe_signature(const Descriptor& file, const std::string& path);
Status wipe_signatures(const Descriptor& file, const std::string& path);

// For a device that has no descriptor: a sparse file with a copy of its two ends, where the marks
// lie.
Result<Descriptor> copy_ends(BlockDevice& device);
// Writes back the blocks that have been changed in that copy.
Status restore_ends(BlockDevice& device, const Descriptor& copy);

}  // namespace sanfs::tools
