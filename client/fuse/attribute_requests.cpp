#include <sys/xattr.h>

#include "client/fuse/privileges.h"
#include "client/fuse/requests.h"

namespace sanfs::client {
namespace {

void on_getattr(fuse_req_t request, fuse_ino_t number, fuse_file_info* /*file*/) {
  serve(request, [=](Context& context) -> Status {
    Inode& inode = context.caches.inode(number);
    TRY(context.session.leases.refresh(inode));
    const struct stat status = context.caches.describe(inode);
    fuse_reply_attr(request, &status, KernelCaches::attribute_timeout(inode));
    return {};
  });
}

AttributeChanges changes_of(const struct stat& wanted, int fields, Timestamp now) {
  const auto has = [&](int field) { return (fields & field) != 0; };
  const auto time = [&](const timespec& given, int now_field) {
    return has(now_field) ? now : Timestamp{given.tv_sec, static_cast<uint32_t>(given.tv_nsec)};
  };
  AttributeChanges changes;
  if (has(FUSE_SET_ATTR_MODE)) changes.mode = wanted.st_mode;
  if (has(FUSE_SET_ATTR_UID)) changes.user = wanted.st_uid;
  if (has(FUSE_SET_ATTR_GID)) changes.group = wanted.st_gid;
  if (has(FUSE_SET_ATTR_ATIME)) changes.accessed = time(wanted.st_atim, FUSE_SET_ATTR_ATIME_NOW);
  // A truncation sets the time by itself.
  if (has(FUSE_SET_ATTR_MTIME) && !(has(FUSE_SET_ATTR_SIZE) && has(FUSE_SET_ATTR_MTIME_NOW))) {
    changes.modified = time(wanted.st_mtim, FUSE_SET_ATTR_MTIME_NOW);
  }
  return changes;
}

struct Setting {
  AttributeChanges changes;
  std::optional<uint64_t> size;
};

Status apply(Properties& properties, Inode& inode, const Setting& setting) {
  if (setting.size) TRY(properties.resize(inode, *setting.size));
  if (setting.size && setting.changes == AttributeChanges()) return {};
  return properties.change(inode, setting.changes);
}

// The kernel writes no dirty page until a truncation has its reply. If a recall needs one first,
// the truncation is answered early, and is carried out before anything else that this mount asks.
Status truncate_mapped(Context& context, Inode& file, const Setting& setting) {
  const auto outcome = std::make_shared<std::optional<Status>>();
  const bool ended = context.caches.pages(file).run_unless_in_the_way(
      [&context, file = context.session.inodes.pin(file), setting, outcome] {
        const Status applied = apply(context.session.properties, *file, setting);
        if (*outcome && !applied) file->data->note_loss(applied.error());
        *outcome = applied;
      });
  return ended ? outcome->value_or(Status()) : outcome->emplace();
}

void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat* attributes, int fields,
                fuse_file_info* /*file*/) {
  const uint32_t all_fields = context_of(request).pump.arguments<fuse_setattr_in>().valid;
  // A request that names no field is how the kernel asks for only this.
  const bool clears_bits = (all_fields & FATTR_KILL_SUIDGID) != 0 || (all_fields & ~FATTR_FH) == 0;
  serve(request, [=, wanted = *attributes](Context& context) -> Status {
    Inode& inode = context.caches.inode(number);
    Setting setting{changes_of(wanted, fields, context.session.path.loop.wall_time())};
    if ((fields & FUSE_SET_ATTR_SIZE) != 0) setting.size = wanted.st_size;
    if (clears_bits) setting.changes.cleared_mode = bits_to_clear(request, inode);
    // Later, stores would change the time again, or be refused by the new owner's quota.
    const AttributeChanges& changes = setting.changes;
    if (!setting.size && (changes.modified || changes.user || changes.group))
      context.caches.collect_stores(inode);
    TRY(setting.size && context.caches.pages(inode).may_be_dirty()
            ? truncate_mapped(context, inode, setting)
            : apply(context.session.properties, inode, setting));
    // The kernel would take these even after an invalidation that overtook them.
    struct stat status = context.caches.describe(inode);
    if (setting.size) status.st_size = wanted.st_size;
    fuse_reply_attr(request, &status, 0);
    return {};
  });
}

// The kernel checks who may use each of these.
Status require_known_namespace(std::string_view name) {
  if (name == kAccessAclName || name == kDefaultAclName) return {};
  for (const std::string_view prefix : {"user.", "trusted.", "security."}) {
    if (name.starts_with(prefix)) return name == prefix ? fail(EINVAL) : Status();
  }
  return fail(EOPNOTSUPP);
}

// With no room, the caller asks only for the size.
Status reply_sized(fuse_req_t request, std::string_view bytes, size_t room) {
  if (room != 0 && room < bytes.size()) return fail(ERANGE);
  room == 0 ? fuse_reply_xattr(request, bytes.size())
            : fuse_reply_buf(request, bytes.data(), bytes.size());
  return {};
}

void on_getxattr(fuse_req_t request, fuse_ino_t number, const char* text, size_t room) {
  serve(request, [=, name = std::string(text)](Context& context) -> Status {
    TRY(require_known_namespace(name));
    const auto& all = *TRY(context.session.properties.extended(context.caches.inode(number)));
    const auto found = all.find(name);
    return found == all.end() ? fail(ENODATA) : reply_sized(request, found->second, room);
  });
}

void on_listxattr(fuse_req_t request, fuse_ino_t number, size_t room) {
  serve(request, [=](Context& context) -> Status {
    const auto& all = *TRY(context.session.properties.extended(context.caches.inode(number)));
    std::string names;
    for (const auto& [name, value] : all) {
      if (fuse_req_ctx(request)->uid == 0 || !name.starts_with("trusted.")) names += name + '\0';
    }
    return reply_sized(request, names, room);
  });
}

void change_extended(fuse_req_t request, fuse_ino_t number, ExtendedChange change) {
  serve(request, [=, change = std::move(change)](Context& context) mutable -> Status {
    Properties& properties = context.session.properties;
    Inode& inode = context.caches.inode(number);
    TRY(require_known_namespace(change.name));
    if (change.name.starts_with("system.")) change.must_exist = change.must_be_new = false;
    if (change.name == kAccessAclName && change.value) {
      const Attributes attributes = TRY(properties.attributes(inode));
      if ((attributes.mode & S_ISGID) != 0 && !may_keep_setgid(request, attributes)) {
        change.cleared_mode = S_ISGID;
      }
    }
    return reply_done(request, properties.change_extended(inode, change));
  });
}

void on_setxattr(fuse_req_t request, fuse_ino_t number, const char* name, const char* value,
                 size_t size, int flags) {
  change_extended(request, number,
                  {.name = name,
                   .value = std::string(value, size),
                   .must_exist = (flags & XATTR_REPLACE) != 0,
                   .must_be_new = (flags & XATTR_CREATE) != 0});
}

void on_removexattr(fuse_req_t request, fuse_ino_t number, const char* name) {
  change_extended(request, number, {.name = name, .must_exist = true});
}

}  // namespace

void add_attribute_requests(fuse_lowlevel_ops& table) {
  table.getattr = on_getattr;
  table.setattr = on_setattr;
  table.getxattr = on_getxattr;
  table.listxattr = on_listxattr;
  table.setxattr = on_setxattr;
  table.removexattr = on_removexattr;
}

}  // namespace sanfs::client
