#pragma once

#include "common/ag/description.h"
#include "common/io/block_device.h"

namespace sanfs::mds {

inline constexpr uint64_t kSmallestMemberBytes = 16 * kMiB;

// Gives each device a DID and a superblock that makes it a member of AG `number`. The AG becomes
// part of the filesystem only when it is added to the AG list.
Result<AgDescription> label_members(std::span<BlockDevice* const> devices,
                                    const UniqueId& filesystem, AgNumber number, Random& random,
                                    Joining joining = Joining::kLinear);
// For one that is to take the place of that member.
Result<MemberDescription> label_replacement(BlockDevice& device, const UniqueId& filesystem,
                                            const AgDescription& ag, size_t index, Random& random);

}  // namespace sanfs::mds
