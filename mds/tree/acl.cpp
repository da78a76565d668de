#include "mds/tree/acl.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>

#include <boost/endian/arithmetic.hpp>

#include "common/base/bytes.h"

namespace sanfs::mds {
namespace {

using Version = boost::endian::little_uint32_t;

struct PackedEntry {
  boost::endian::little_uint16_t tag;
  boost::endian::little_uint16_t permissions;
  boost::endian::little_uint32_t id;
};
static_assert(sizeof(PackedEntry) == sizeof(posix_acl_xattr_entry));

constexpr unsigned kOwnerShift = 6;
constexpr unsigned kGroupShift = 3;
constexpr std::array kShifts{kOwnerShift, kGroupShift, 0U};

}  // namespace

Result<Acl> Acl::parse(std::string_view value) {
  Bytes rest = text_bytes(value);
  const auto* version = consume<Version>(rest);
  if (version == nullptr || *version != POSIX_ACL_XATTR_VERSION) return fail(EINVAL);
  Acl acl;
  while (const auto* entry = consume<PackedEntry>(rest)) {
    acl.entries_.push_back({entry->tag, entry->permissions, entry->id});
  }
  const auto is_missing = [&](unsigned shift) {
    return acl.index_for(shift) == acl.entries_.size();
  };
  if (!rest.empty() || std::ranges::any_of(kShifts, is_missing)) return fail(EINVAL);
  return acl;
}

std::string Acl::encode() const {
  std::string value(as_text(packed_bytes(Version(POSIX_ACL_XATTR_VERSION))));
  for (const Entry& entry : entries_) {
    value += as_text(packed_bytes(PackedEntry{entry.tag, entry.permissions, entry.id}));
  }
  return value;
}

size_t Acl::index_of(uint16_t tag) const {
  return std::ranges::find(entries_, tag, &Entry::tag) - entries_.begin();
}

size_t Acl::index_for(unsigned shift) const {
  if (shift != kGroupShift) return index_of(shift == kOwnerShift ? ACL_USER_OBJ : ACL_OTHER);
  return index_of(index_of(ACL_MASK) < entries_.size() ? ACL_MASK : ACL_GROUP_OBJ);
}

uint32_t Acl::permissions() const {
  uint32_t mode = 0;
  for (const unsigned shift : kShifts) {
    mode |= (entries_[index_for(shift)].permissions & S_IRWXO) << shift;
  }
  return mode;
}

void Acl::set_permissions(uint32_t mode) {
  for (const unsigned shift : kShifts) {
    entries_[index_for(shift)].permissions = (mode >> shift) & S_IRWXO;
  }
}

void Acl::apply_to(uint32_t& mode, ExtendedAttributes& extended) const {
  mode = (mode & ~ACCESSPERMS) | permissions();
  extended.erase(kAccessAclName);
  if (entries_.size() > kShifts.size()) extended.emplace(kAccessAclName, encode());
}

}  // namespace sanfs::mds
