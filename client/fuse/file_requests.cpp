#include <fcntl.h>

#include "client/fuse/handshake.h"
#include "client/fuse/requests.h"

namespace sanfs::client {
namespace {

// Past the page cache, a write is one copy and one request, whatever its alignment. That suits a
// handle that only writes, and one that is about to fill an empty file, provided that it can still
// be mapped. An appending handle has no choice, since only we know where its bytes will go.
bool skips_page_cache(const Context& context, const Inode& file, int flags) {
  if ((flags & O_ACCMODE) != O_RDWR) return (flags & O_ACCMODE) == O_WRONLY;
  const bool can_map = (context.pump.kernel_flags() & kDirectIoAllowsMapping) != 0;
  return (flags & O_APPEND) != 0 || (can_map && file.data->size() == FileOffset(0));
}

void open_handle(Context& context, Inode& file, fuse_file_info& handle) {
  const int access = handle.flags & O_ACCMODE;
  handle.fh = ++context.last_handle;
  handle.direct_io = skips_page_cache(context, file, handle.flags);
  handle.keep_cache = true;
  handle.noflush = access == O_RDONLY;
  context.open_files[handle.fh] = std::make_unique<OpenFile>(context.session, file);
  if (access != O_WRONLY) context.caches.note_opened(file);
}

// Out of the table first, since destroying it may wait.
void close_handle(Context& context, uint64_t handle) { context.open_files.extract(handle); }

void on_open(fuse_req_t request, fuse_ino_t number, fuse_file_info* opening) {
  serve(request, [=, handle = *opening](Context& context) mutable -> Status {
    Inode& file = context.caches.inode(number);
    TRY(context.caches.refresh(file));
    open_handle(context, file, handle);
    if (fuse_reply_open(request, &handle) != 0) close_handle(context, handle.fh);
    return {};
  });
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char* text, mode_t mode,
               fuse_file_info* opening) {
  serve(request,
        [=, name = std::string(text), handle = *opening](Context& context) mutable -> Status {
          Inode& directory = context.caches.inode(parent);
          auto made = context.session.names.create(directory, name, new_inode(request, mode));
          // Another client was first. This makes the kernel look again, and check the permissions.
          if (!made && made.error().code == EEXIST && (handle.flags & O_EXCL) == 0)
            return fail(ESTALE);
          const Pin file = TRY(std::move(made));
          fuse_entry_param entry = context.caches.give(directory, name, *file);
          entry.attr_timeout = 0;
          open_handle(context, *file, handle);
          if (fuse_reply_create(request, &entry, &handle) != 0) {
            close_handle(context, handle.fh);
            context.caches.forget(entry.ino, 1);
          }
          return {};
        });
}

void on_read(fuse_req_t request, fuse_ino_t /*number*/, size_t size, off_t offset,
             fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) -> Status {
    const auto slices = TRY(context.open_files.at(handle)->read(FileOffset(offset), size));
    std::vector<iovec> parts;
    parts.reserve(slices.size());
    for (const Slice& slice : slices) parts.push_back({slice.buffer.data(), slice.size});
    fuse_reply_iov(request, parts.data(), static_cast<int>(parts.size()));
    return {};
  });
}

// The kernel does this itself only for writes through the page cache.
Status drop_privileges(Context& context, Inode& file) {
  const uint32_t mode = TRY(context.session.names.attributes(file)).mode;
  const uint32_t privileges = mode & ((mode & S_IXGRP) != 0 ? S_ISUID | S_ISGID : S_ISUID);
  if (privileges == 0) return {};
  TRY(context.session.names.change_attributes(file, {.mode = mode & ~privileges}));
  context.caches.drop_attributes(raw(file.number));
  return {};
}

OpenFile::Reach reach_of(int flags) {
  if ((flags & O_DSYNC) != 0) return OpenFile::Reach::kDurable;
  return (flags & O_DIRECT) != 0 ? OpenFile::Reach::kDevice : OpenFile::Reach::kMemory;
}

void on_write(fuse_req_t request, fuse_ino_t /*number*/, const char* data, size_t size,
              off_t offset, fuse_file_info* writing) {
  Slice bytes = context_of(request).pump.keep(std::as_bytes(std::span(data, size)));
  serve(request, [=, bytes = std::move(bytes), handle = *writing](Context& context) -> Status {
    OpenFile& file = *context.open_files.at(handle.fh);
    const bool from_mapping = handle.writepage != 0;
    if (!from_mapping && fuse_req_ctx(request)->uid != 0)
      TRY(drop_privileges(context, file.inode()));
    // The kernel's idea of where the file ends may be stale.
    const bool appends = !from_mapping && (handle.flags & O_APPEND) != 0;
    TRY(file.write(appends ? std::nullopt : std::optional(FileOffset(offset)), bytes,
                   reach_of(handle.flags)));
    fuse_reply_write(request, size);
    return {};
  });
}

void on_flush(fuse_req_t request, fuse_ino_t /*number*/, fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) {
    return reply_done(request, context.open_files.at(handle)->check_losses());
  });
}

void on_fsync(fuse_req_t request, fuse_ino_t /*number*/, int /*data_only*/,
              fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) {
    return reply_done(request, context.open_files.at(handle)->sync());
  });
}

void on_release(fuse_req_t request, fuse_ino_t /*number*/, fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) {
    close_handle(context, handle);
    return reply_done(request, {});
  });
}

}  // namespace

void add_file_requests(fuse_lowlevel_ops& table) {
  table.open = on_open;
  table.create = on_create;
  table.read = on_read;
  table.write = on_write;
  table.flush = on_flush;
  table.fsync = on_fsync;
  table.release = on_release;
}

}  // namespace sanfs::client
