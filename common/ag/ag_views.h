#pragma once

#include <memory>
#include <vector>

#include "common/ag/device_set.h"

namespace sanfs {

// The AG as the server has it: its superblock and its trees, each block of which has a row.
std::unique_ptr<DeviceSet> view_metadata(Loop& loop, const AgDescription& ag,
                                         std::vector<DeviceSet::Member> members);

// The AG as clients have it. If it is protected, this is a ParitySet.
std::unique_ptr<DeviceSet> view_data(Loop& loop, BufferPool& buffers, const AgDescription& ag,
                                     std::vector<DeviceSet::Member> members);

}  // namespace sanfs
