#include "mds/space/members.h"

#include "common/format/superblocks.h"

namespace sanfs::mds {

namespace {

Result<MemberDescription> label_member(BlockDevice& device, const UniqueId& filesystem,
                                       const AgDescription& ag, size_t index, uint64_t blocks,
                                       Random& random) {
  const MemberSuperblock superblock{.device = random.next<UniqueId>(),
                                    .device_blocks = blocks,
                                    .member_index = index,
                                    .member_count = ag.members.size(),
                                    .joining = ag.joining};
  TRY(write_superblocks(device, filesystem, ag.number, superblock));
  return MemberDescription{superblock.device, blocks, 0, device.name()};
}

}  // namespace

Result<AgDescription> label_members(std::span<BlockDevice* const> devices,
                                    const UniqueId& filesystem, AgNumber number, Random& random,
                                    Joining joining) {
  AgDescription ag{number, std::vector<MemberDescription>(devices.size()), joining};
  for (size_t index = 0; index < devices.size(); ++index) {
    ag.members[index] = TRY(label_member(*devices[index], filesystem, ag, index,
                                         devices[index]->block_count(), random));
  }
  return ag;
}

Result<MemberDescription> label_replacement(BlockDevice& device, const UniqueId& filesystem,
                                            const AgDescription& ag, size_t index, Random& random) {
  return label_member(device, filesystem, ag, index, ag.smallest_member_blocks(), random);
}

}  // namespace sanfs::mds
