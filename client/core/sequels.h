#pragma once

#include "client/core/inode_table.h"

namespace sanfs::client {

// Call it when a program begins to read `file`. If it is going through small files in the order in
// which they were made, or listed, the next ones are brought into the pool meanwhile. One at a
// time, each would cost a wait for the server and another for a peer or a device.
void fetch_sequels(DataPath& path, InodeTable& inodes, Inode& file);

}  // namespace sanfs::client
