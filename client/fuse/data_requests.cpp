#include "client/fuse/privileges.h"
#include "client/fuse/requests.h"

namespace sanfs::client {
namespace {

// So that a long copy can be interrupted.
constexpr uint64_t kLongestCopyBytes = 256 * kMiB;

// The kernel names the owner of a request only when it bypasses the page cache.
bool is_direct(const fuse_file_info& handle) { return handle.lock_owner != 0; }

struct WriteFlags {
  bool is_direct = false;
  bool clears_bits = false;
};

// Returns how many bytes it sent.
size_t reply_slices(fuse_req_t request, std::span<const Slice> slices) {
  std::vector<iovec> parts;
  parts.reserve(slices.size());
  size_t size = 0;
  for (const Slice& slice : slices) {
    parts.push_back({slice.buffer.data(), slice.size});
    size += slice.size;
  }
  fuse_reply_iov(request, parts.data(), static_cast<int>(parts.size()));
  return size;
}

Status fill_pages(fuse_req_t request, Context& context, OpenFile& file, ByteRange range) {
  KernelCaches& caches = context.caches;
  const Pin inode = context.session.inodes.pin(file.inode());  // The reply may end the handle.
  KernelPages& pages = caches.pages(*inode);
  const uint64_t news_before = caches.count_size_news(*inode);
  const auto fill = [&]() -> Result<size_t> {
    auto held =
        std::make_optional<KernelPages::Held>(pages, KernelPages::Lock{blocks_of(range), true});
    const auto no_write = pages.writing.shared(blocks_of(range));
    const auto use = TRY(file.prepare(range, [&] { return pages.may_be_dirty(); }));
    held.reset();
    pages.note_filled(blocks_of(range));
    // The kernel believes only the first reply that is short, so the nearest must go first.
    const auto in_order = range.begin < inode->data->size()
                              ? pages.filling.shared(blocks_of(range))
                              : pages.filling.exclusive(BlockRange::all());
    const auto slices = TRY(file.read(use, range));
    caches.before_fill(*inode);
    return reply_slices(request, slices);
  };
  if (TRY(fill()) < range.length()) caches.after_short_fill(*inode, blocks_of(range), news_before);
  return {};
}

void on_read(fuse_req_t request, fuse_ino_t /*number*/, size_t size, off_t offset,
             fuse_file_info* reading) {
  serve(request, [=, handle = *reading](Context& context) -> Status {
    OpenFile& file = context.file(handle.fh);
    const auto range = ByteRange::of(FileOffset(offset), size);
    if ((handle.flags & O_NOATIME) == 0) context.session.access_times.note_read(file.inode());
    if (!is_direct(handle)) return fill_pages(request, context, file, range);
    reply_slices(request, TRY(file.read(range)));
    return {};
  });
}

OpenFile::Reach reach_of(int flags) {
  if ((flags & O_DSYNC) != 0) return OpenFile::Reach::kDurable;
  return (flags & O_DIRECT) != 0 ? OpenFile::Reach::kDevice : OpenFile::Reach::kMemory;
}

// A file that is written to loses its capabilities, and unless the writer is privileged, its setuid
// and setgid bits. What it has is known only once it is leased.
Result<ByteRange> write_without_privileges(fuse_req_t request, Context& context, OpenFile& file,
                                           const OpenFile::Write& write, bool clears_bits) {
  Inode& inode = file.inode();
  Properties& properties = context.session.properties;
  uint32_t bits = 0;
  {
    const auto use = TRY(file.prepare(write));
    TRY(context.waiters.require_caller());  // Others may have used the file since it died.
    if (clears_bits) bits = bits_to_clear(request, inode);
    const bool may_be_capable = !inode.extended || inode.extended->contains(kCapabilitiesName);
    if (bits == 0 && !may_be_capable) return file.write(use, write);
  }
  if (bits != 0 || TRY(properties.extended(inode))->contains(kCapabilitiesName)) {
    TRY(properties.change_extended(inode, {.name = kCapabilitiesName, .cleared_mode = bits}));
    context.caches.drop_attributes(inode);
  }
  return file.write(write);
}

// The kernel ends a write's request at such a page, and keeps it locked if it had not been read in.
BlockRange partly_written_page(ByteRange range) {
  const BlockRange last = blocks_of({range.end - 1, range.end});
  return blocks_within(range).overlaps(last) ? BlockRange() : last;
}

// A write that passes the cache by must come after the stores to its pages, or they would undo it.
Status write_around_pages(fuse_req_t request, Context& context, OpenFile& file,
                          const OpenFile::Write& write, ByteRange asked, WriteFlags flags) {
  KernelPages& pages = context.caches.pages(file.inode());
  const KernelPages::Held held(pages,
                               {flags.is_direct ? BlockRange() : partly_written_page(asked)});
  const auto no_fill = pages.writing.exclusive(write.offset ? blocks_of(asked) : BlockRange::all());
  if (flags.is_direct || pages.may_have_lost_a_write()) pages.drop(blocks_of(asked));
  const ByteRange written =
      TRY(write_without_privileges(request, context, file, write, flags.clears_bits));
  if (!flags.is_direct) pages.note_written(asked);
  if (written != asked) {
    pages.drop(blocks_of(asked));
    pages.drop(blocks_of(written));
  }
  return {};
}

void on_write(fuse_req_t request, fuse_ino_t /*number*/, const char* data, size_t size,
              off_t offset, fuse_file_info* writing) {
  RequestPump& pump = context_of(request).pump;
  const bool clears_bits =
      (pump.arguments<fuse_write_in>().write_flags & FUSE_WRITE_KILL_SUIDGID) != 0;
  OpenFile::Write write{FileOffset(offset), pump.keep(std::as_bytes(std::span(data, size))),
                        reach_of(writing->flags), writing->writepage != 0};
  // The kernel's idea of where the file ends may be stale.
  if (!write.from_mapping && (writing->flags & O_APPEND) != 0) write.offset.reset();
  serve(request, [=, write = std::move(write), handle = *writing](Context& context) -> Status {
    OpenFile& file = context.file(handle.fh);
    if (write.from_mapping) {
      TRY(file.write(write));
    } else {
      TRY(write_around_pages(request, context, file, write, ByteRange::of(FileOffset(offset), size),
                             {is_direct(handle), clears_bits}));
    }
    fuse_reply_write(request, size);
    return {};
  });
}

// The kernel writes back and drops the pages of both ranges itself.
void on_copy_file_range(fuse_req_t request, fuse_ino_t /*from*/, off_t from_offset,
                        fuse_file_info* source, fuse_ino_t to, off_t to_offset,
                        fuse_file_info* target, size_t size, int /*flags*/) {
  serve(
      request,
      [=, source = source->fh, target = target->fh](Context& context) -> Status {
        const auto range =
            ByteRange::of(FileOffset(from_offset), std::min(size, kLongestCopyBytes));
        const OpenFile::Reach reach = reach_of(context.handles.at(target).flags);
        context.session.access_times.note_read(context.file(source).inode());
        fuse_reply_write(request, TRY(context.file(target).copy_from(
                                      context.file(source), range, FileOffset(to_offset), reach)));
        return {};
      },
      to);
}

void on_fallocate(fuse_req_t request, fuse_ino_t /*number*/, int mode, off_t offset, off_t length,
                  fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) -> Status {
    constexpr int kZeroing = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE;
    if ((mode & ~(kZeroing | FALLOC_FL_KEEP_SIZE)) != 0) return fail(EOPNOTSUPP);
    OpenFile& file = context.file(handle);
    TRY(file.reshape(ByteRange::of(FileOffset(offset), length),
                     {.punches = (mode & kZeroing) != 0,
                      .allocates = (mode & FALLOC_FL_PUNCH_HOLE) == 0,
                      .extends = (mode & FALLOC_FL_KEEP_SIZE) == 0}));
    const bool is_synchronous = (context.handles.at(handle).flags & O_DSYNC) != 0;
    return reply_done(request, is_synchronous ? file.sync() : Status());
  });
}

void on_lseek(fuse_req_t request, fuse_ino_t /*number*/, off_t offset, int whence,
              fuse_file_info* handle) {
  serve(request, [=, handle = handle->fh](Context& context) -> Status {
    if (offset < 0) return fail(ENXIO);
    OpenFile& file = context.file(handle);
    context.caches.collect_stores(file.inode());
    const FileOffset found = TRY(file.seek(FileOffset(offset), whence == SEEK_DATA));
    fuse_reply_lseek(request, static_cast<off_t>(found.value));
    return {};
  });
}

}  // namespace

void add_data_requests(fuse_lowlevel_ops& table) {
  table.read = on_read;
  table.write = on_write;
  table.copy_file_range = on_copy_file_range;
  table.fallocate = on_fallocate;
  table.lseek = on_lseek;
}

}  // namespace sanfs::client
