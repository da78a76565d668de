#include "common/protocol/changes.h"

#include "common/format/records.h"

namespace sanfs {

Status check_name(std::string_view name) {
  if (name.size() > kLongestNameBytes) return fail(ENAMETOOLONG);
  if (name.empty() || name == "." || name == ".." ||
      name.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) {
    return fail(EINVAL);
  }
  return {};
}

Attributes new_attributes(const wire::Create& request, const Attributes& directory, Timestamp now) {
  const uint32_t setgid = directory.mode & S_ISGID;
  const bool is_directory = S_ISDIR(request.mode());
  return {.mode = (request.mode() & (S_IFMT | ALLPERMS)) | (is_directory ? setgid : 0),
          .user = request.user(),
          .group = setgid != 0 ? directory.group : request.group(),
          .link_count = is_directory ? 2U : 1U,
          .device = request.device(),
          .size = S_ISLNK(request.mode()) ? request.target().size() : 0,
          .accessed = now,
          .modified = now,
          .changed = now,
          .quota_tree = directory.quota_tree};
}

void change_attributes(Attributes& attributes, const wire::SetAttributes& request, Timestamp now) {
  if (request.has_mode())
    attributes.mode = (attributes.mode & S_IFMT) | (request.mode() & ALLPERMS);
  attributes.mode &= ~(request.cleared_mode() & (S_ISUID | S_ISGID));
  if (request.has_user()) attributes.user = request.user();
  if (request.has_group()) attributes.group = request.group();
  if (request.has_accessed()) attributes.accessed = from_wire(request.accessed());
  if (request.has_modified()) attributes.modified = from_wire(request.modified());
  attributes.changed = now;
}

Status require_same_tree(InodeNumber number, const Attributes& inode, const Attributes& directory) {
  return inode.quota_tree == directory.quota_tree || inode.quota_tree == number ? Status()
                                                                                : fail(EXDEV);
}

}  // namespace sanfs
