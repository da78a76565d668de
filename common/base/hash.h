#pragma once

#include <array>
#include <cstdint>

#include "common/base/bytes.h"

namespace sanfs {

using HashKey = std::array<std::byte, 16>;

uint32_t crc32c(Bytes bytes);

// SipHash-2-4: users who do not know the key cannot choose names that collide.
uint64_t keyed_hash(const HashKey& key, Bytes bytes);

// Tells things apart without revealing them.
uint64_t fingerprint(Bytes bytes);

}  // namespace sanfs
