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
  handle.fh = ++context.last_handle;
  handle.direct_io = skips_page_cache(context, file, handle.flags);
  handle.keep_cache = true;
  const auto opened = context.handles.try_emplace(handle.fh, context.session, file, handle.flags);
  if (opened.first->second.access() == O_RDWR) ++context.caches.pages(file).mappable_handles;
}

// Out of the table first, since destroying it may wait.
void close_handle(Context& context, uint64_t number) {
  const auto closed = context.handles.extract(number);
  const Context::Handle& handle = closed.mapped();
  if (handle.access() == O_RDWR) --context.caches.pages(handle.file.inode()).mappable_handles;
}

// From now on any page may be dirtied, so none may stay that was filled under a lesser lease.
void drop_unwritable_pages(Context& context, const Inode& file) {
  for (const ByteRange range : file.holding.writable.gaps(ByteRange::all())) {
    context.caches.pages(file).drop(blocks_of(range));
  }
}

void on_open(fuse_req_t request, fuse_ino_t number, fuse_file_info* opening) {
  serve(request, [=, handle = *opening](Context& context) mutable -> Status {
    Inode& file = context.caches.inode(number);
    TRY(context.session.path.server.await_lease());
    file.became_usable.wait([&] { return file.recall == Inode::Recall::kNone; });
    open_handle(context, file, handle);
    if ((handle.flags & O_ACCMODE) == O_RDWR) drop_unwritable_pages(context, file);
    if (fuse_reply_open(request, &handle) != 0) close_handle(context, handle.fh);
    return {};
  });
}

// Whether the caller may open it in any way, as far as that can be told without the kernel.
bool is_plainly_open_to(fuse_req_t request, const Attributes& file) {
  constexpr uint32_t kReadAndWrite = S_IRUSR | S_IWUSR;
  return file.is_file() && file.user == fuse_req_ctx(request)->uid &&
         (file.mode & (kReadAndWrite | S_ISUID | S_ISGID)) == kReadAndWrite &&
         file.extended_bytes == 0;
}

// Another client may have made the name since the kernel looked. The kernel takes whatever we
// answer for a new file and checks nothing, so in any doubt ESTALE makes it look again, which it
// does once.
Result<Pin> create_or_find(fuse_req_t request, Inode& directory, const std::string& name,
                           mode_t mode, int flags) {
  Session& session = context_of(request).session;
  while (true) {
    auto made = session.names.create(directory, name, new_inode(request, mode));
    if (made || made.error().code != EEXIST || (flags & O_EXCL) != 0) return made;
    auto found = session.names.lookup(directory, name);
    if (!found && found.error().code == ENOENT) continue;
    if (found && (*found)->reported.is_directory()) return fail(EISDIR);
    if (found && !is_plainly_open_to(request, (*found)->reported)) return fail(ESTALE);
    return found;
  }
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char* text, mode_t mode,
               fuse_file_info* opening) {
  const std::string name = text == kTemporaryName ? "" : text;
  serve(request, [=, handle = *opening](Context& context) mutable -> Status {
    Inode& directory = context.caches.inode(parent);
    const Pin file = TRY(create_or_find(request, directory, name, mode, handle.flags));
    const bool is_untouched = file->holding.permits(kWritingAll) && file->attributes().size == 0;
    if (!is_untouched) {
      if ((handle.flags & O_TRUNC) != 0) TRY(context.session.properties.resize(*file, 0));
      context.caches.drop_data(*file, kWritingAll);
    }
    fuse_entry_param entry = context.caches.give_new_name(directory, name, *file);
    if (name.empty()) entry.attr.st_nlink = 1;  // The kernel takes one away.
    open_handle(context, *file, handle);
    if (fuse_reply_create(request, &entry, &handle) != 0) {
      close_handle(context, handle.fh);
      context.caches.forget(entry.ino, 1);
    }
    return {};
  });
}

void on_flush(fuse_req_t request, fuse_ino_t /*number*/, fuse_file_info* closing) {
  serve(request, [=, closing = *closing](Context& context) -> Status {
    Context::Handle& handle = context.handles.at(closing.fh);
    context.session.locks.release_owner(handle.file.inode().number, closing.lock_owner);
    return reply_done(request, handle.access() == O_RDONLY ? Status() : handle.file.check_losses());
  });
}

void on_fsync(fuse_req_t request, fuse_ino_t /*number*/, int /*data_only*/,
              fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) {
    return reply_done(request, context.file(handle).sync());
  });
}

void on_release(fuse_req_t request, fuse_ino_t number, fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) {
    context.waiters.outlast(number);
    context.session.locks.release_handle(context.file(handle).inode().number, handle);
    close_handle(context, handle);
    return reply_done(request, {});
  });
}

}  // namespace

Context::Handle::Handle(Session& client, Inode& inode, int open_flags)
    : file(client, inode, (open_flags & O_ACCMODE) == O_RDONLY ? Access::kRead : Access::kWrite),
      flags(open_flags) {}

void add_file_requests(fuse_lowlevel_ops& table) {
  table.open = on_open;
  table.create = on_create;
  table.flush = on_flush;
  table.fsync = on_fsync;
  table.release = on_release;
}

}  // namespace sanfs::client
