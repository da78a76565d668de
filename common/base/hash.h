#pragma once

#include <array>
#include <cstdint>

#include "common/base/bytes.h"

namespace sanfs {

using HashKey = std::array<std::byte, 16>;

uint32_t crc32c(Bytes bytes);

// SipHash-2-4: users who do not know the key cannot choose names that collide.
uint64_t keyed_hash(const HashKey& key, Bytes bytes);

// Spreads numbers evenly and never collides. Stored data depends on it, so it must not change.
constexpr uint64_t scramble(uint64_t number) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  for (int round = 0; round < 2; ++round) number = (number ^ (number >> 32)) * kOdd;
  return number ^ (number >> 32);
}

// Tells things apart without revealing them.
uint64_t fingerprint(Bytes bytes);

}  // namespace sanfs
