// The setuid and setgid bits, which the kernel leaves it to us to clear.
#pragma once

#include <fuse_lowlevel.h>

#include "common/format/attributes.h"

namespace sanfs::client {

bool may_keep_setgid(fuse_req_t request, const Attributes& attributes);

// The bits that a file loses when the caller changes its contents or its owner.
uint32_t bits_to_clear(fuse_req_t request, const Attributes& attributes);

}  // namespace sanfs::client
