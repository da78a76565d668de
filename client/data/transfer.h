// Between a file's bytes in memory and its blocks on the AGs. The caller holds the blocks' lock.
#pragma once

#include "client/data/file_charges.h"

namespace sanfs::client {

// Bytes that have been written to a file and not yet to its blocks.
using DirtyBytes = RangeMap<FileOffset, Buffer>;

// Holes read as zeros.
Status read_blocks(DataPath& path, FileLayout& layout, BlockRange blocks, const Buffer& into);

// Copies the dirty bytes in `range` over `onto`, which starts where `range` does.
void overlay(const DirtyBytes& dirty, ByteRange range, const Buffer& onto);

// Writes every block that `dirty` touches, to each replica that will take it, and adds the AGs to
// `written`. The rest of a block keeps its contents below `size`, and is zeros above.
Status write_blocks(DataPath& path, FileLayout& layout, FileCharges& charges,
                    const DirtyBytes& dirty, FileOffset size, std::set<AgNumber>& written);

}  // namespace sanfs::client
