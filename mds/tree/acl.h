// POSIX access control lists. The kernel checks them; the server keeps each in step with its mode.
#pragma once

#include <vector>

#include "common/format/extended.h"

namespace sanfs::mds {

class Acl {
 public:
  // From and to the value of its extended attribute, in Linux's format.
  static Result<Acl> parse(std::string_view value);
  [[nodiscard]] std::string encode() const;

  // The nine permission bits of the mode that goes with it.
  [[nodiscard]] uint32_t permissions() const;
  void set_permissions(uint32_t mode);

  // Makes it the access ACL of an inode, which needs none if its mode says it all.
  void apply_to(uint32_t& mode, ExtendedAttributes& extended) const;

 private:
  struct Entry {
    uint16_t tag = 0;
    uint16_t permissions = 0;
    uint32_t id = 0;
  };

  // The entry that the owner's, the group's or the others' bits stand for, by their place in a
  // mode.
  [[nodiscard]] size_t index_for(unsigned shift) const;
  [[nodiscard]] size_t index_of(uint16_t tag) const;

  std::vector<Entry> entries_;
};

}  // namespace sanfs::mds
