#include "mds/space/members.h"

#include "common/format/superblocks.h"

namespace sanfs::mds {

Result<AgDescription> label_members(std::span<BlockDevice* const> devices,
                                    const UniqueId& filesystem, AgNumber number, Random& random) {
  AgDescription ag{number};
  for (BlockDevice* device : devices) {
    const MemberSuperblock superblock{.device = random.next<UniqueId>(),
                                      .device_blocks = device->block_count(),
                                      .member_index = ag.members.size(),
                                      .member_count = devices.size(),
                                      .joining = Joining::kLinear};
    TRY(write_superblocks(*device, filesystem, number, superblock));
    ag.members.push_back({superblock.device, device->block_count(), 0, device->name()});
  }
  return ag;
}

}  // namespace sanfs::mds
