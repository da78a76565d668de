#pragma once

#include "client/data/file_data.h"

namespace sanfs::client {

// Makes what has been written to `files` a part of them at the server: first the data is written,
// then the devices are flushed, and only then is the server told. No crash can thus leave a file
// with a block that was not written. A file whose commit fails keeps its changes.
//
// `files` are in the order of their inode numbers. With `durable`, the server's journal is flushed
// too, whether or not anything has changed.
Status commit_files(DataPath& path, std::span<FileData* const> files, bool durable);

}  // namespace sanfs::client
