// An inode's extended attributes. They are stored and sent as one string of bytes.
#pragma once

#include <map>

#include "common/base/result.h"
#include "common/base/units.h"

namespace sanfs {

using ExtendedAttributes = std::map<std::string, std::string, std::less<>>;

inline constexpr size_t kMostExtendedBytes = 128 * kKiB;

inline constexpr const char* kAccessAclName = "system.posix_acl_access";
inline constexpr const char* kDefaultAclName = "system.posix_acl_default";
inline constexpr const char* kCapabilitiesName = "security.capability";

std::string encode_extended(const ExtendedAttributes& attributes);
Result<ExtendedAttributes> decode_extended(std::string_view encoded);

}  // namespace sanfs
