#pragma once

#include <memory>
#include <string>

#include "common/io/block_device.h"
#include "common/io/host_loop.h"

namespace sanfs {

// SCSI-3 or NVMe reservations, through the open block device `file` whose number is `device`.
std::unique_ptr<Reservations> kernel_reservations(HostLoop& loop, int file, uint64_t device,
                                                  std::string path);

}  // namespace sanfs
