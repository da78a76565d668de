#pragma once

#include "ag-tools/check/space_check.h"

namespace sanfs::tools {

// Checks every name and inode, and tells `space` what the files own.
Status check_inodes(mds::Transaction& transaction, SpaceCheck& space, CheckReport& report);

}  // namespace sanfs::tools
