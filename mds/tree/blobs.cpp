#include "mds/tree/blobs.h"

namespace sanfs::mds {

Result<std::string> Blobs::read(InodeNumber inode, BlobKind kind, size_t size) {
  std::string bytes;
  for (uint64_t part = 0; part < parts_for(size); ++part) {
    const Cursor cursor = TRY(tree_.find({inode, kind, part}));
    if (!cursor.valid()) break;
    bytes += as_text(cursor.value());
  }
  if (bytes.size() == size) return bytes;
  return fail(EIO, "inode {} is damaged: its {} the wrong length", raw(inode),
              kind == BlobKind::kTarget ? "target has" : "extended attributes have");
}

Status Blobs::replace(InodeNumber inode, BlobKind kind, size_t old_size, std::string_view bytes) {
  uint64_t part = 0;
  for (; part < parts_for(bytes.size()); ++part) {
    TRY(tree_.put({inode, kind, part},
                  text_bytes(bytes.substr(part * kInlineBytes, kInlineBytes))));
  }
  for (; part < parts_for(old_size); ++part) TRY(tree_.erase({inode, kind, part}));
  return {};
}

}  // namespace sanfs::mds
