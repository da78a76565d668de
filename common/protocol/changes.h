// What a request does to an inode. A client that logs a change and the server that stores it must
// come to the same result.
#pragma once

#include "common/protocol/convert.h"

namespace sanfs {

Status check_name(std::string_view name);

// Before any umask or ACL is applied.
Attributes new_attributes(const wire::Create& request, const Attributes& directory, Timestamp now);

void change_attributes(Attributes& attributes, const wire::SetAttributes& request, Timestamp now);

// For an inode that is to get a name in another directory. The top of a quota tree may go anywhere.
Status require_same_tree(InodeNumber number, const Attributes& inode, const Attributes& directory);

}  // namespace sanfs
