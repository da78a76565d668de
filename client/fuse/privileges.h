// The setuid and setgid bits, which the kernel leaves it to us to clear.
#pragma once

#include <fuse_lowlevel.h>

#include "client/core/inode.h"

namespace sanfs::client {

bool may_keep_setgid(fuse_req_t request, const Attributes& attributes);

// The bits that a file loses when the caller changes its contents or its owner. Of those
// that it always loses, none is left out unless it is known not to be set.
uint32_t bits_to_clear(fuse_req_t request, const Inode& inode);

}  // namespace sanfs::client
