#pragma once

#include "common/io/block_device.h"
#include "common/io/host_loop.h"

namespace sanfs {

// Opens a kernel block device or an image file, for direct I/O through `loop`.
Result<std::unique_ptr<BlockDevice>> open_file_device(HostLoop& loop, const std::string& path,
                                                      Access access);

}  // namespace sanfs
