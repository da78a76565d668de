#include "client/fuse/privileges.h"

#include <vector>

namespace sanfs::client {

bool may_keep_setgid(fuse_req_t request, const Attributes& attributes) {
  const fuse_ctx& caller = *fuse_req_ctx(request);
  if (caller.uid == 0 || caller.gid == attributes.group) return true;
  std::vector<gid_t> groups(std::max(fuse_req_getgroups(request, 0, nullptr), 0));
  const int count = fuse_req_getgroups(request, static_cast<int>(groups.size()), groups.data());
  groups.resize(std::min<size_t>(groups.size(), std::max(count, 0)));
  return std::ranges::contains(groups, attributes.group);
}

uint32_t bits_to_clear(fuse_req_t request, const Inode& inode) {
  const Attributes& attributes = inode.reported;
  if (attributes.is_directory()) return 0;
  const uint32_t set =
      inode.knows_permissions() ? attributes.mode : attributes.mode | S_ISUID | S_ISGID;
  const bool loses_setgid =
      (set & S_ISGID) != 0 && ((set & S_IXGRP) != 0 || !may_keep_setgid(request, attributes));
  return (set & S_ISUID) | (loses_setgid ? S_ISGID : 0);
}

}  // namespace sanfs::client
