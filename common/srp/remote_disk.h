#pragma once

#include "common/base/descriptor.h"
#include "common/io/block_device.h"
#include "common/srp/initiator.h"

namespace sanfs::srp {

struct RemoteDiskParts {
  std::string name;
  std::unique_ptr<Route> route;
  KeptWrites& memory;
  uint64_t key = 0;  // For reservations. No other initiator has it.
  // Where the programs on this host keep their claims, and what tells this disk's from others'.
  Descriptor claims_file;
  uint64_t identity = 0;
};

// A SCSI disk as a BlockDevice.
Result<std::unique_ptr<BlockDevice>> open_remote_disk(Loop& loop, RemoteDiskParts parts);

}  // namespace sanfs::srp
