#pragma once

#include "common/srp/connector.h"

namespace sanfs::srp {

struct Whereabouts {
  VolumeAddress address;  // On a member that has it, or a share of it.
  wire::LocateVolume::Reply reply;
};

// Asks the target that is named, and then the rest of its group. ENOENT only if all have answered.
Result<Whereabouts> locate(Loop& loop, const FindPortal& find_portal, const VolumeAddress& address);

// EEXIST if some member has it.
Status require_unused_name(Loop& loop, const FindPortal& find_portal, const VolumeAddress& address);

// Asks that one alone.
Result<wire::LocateVolume::Reply> ask_about(Loop& loop, const FindPortal& find_portal,
                                            const VolumeAddress& address);

// The same volume, on the member of a group that has this address.
Result<VolumeAddress> on_member(const std::string& member, const std::string& volume);

}  // namespace sanfs::srp
