#pragma once

#include <cstdint>

namespace sanfs {

// What a client may do with an inode without asking. Each step includes those before it.
enum class Lease : uint8_t {
  kNone,
  kKept,       // The inode outlives its last name, as an open file must.
  kNamed,      // Cache the names that lead to it.
  kShared,     // Cache its attributes; a file's layout and data; a directory's entries.
  kExclusive,  // Write the file, and change its size and times.
};

// The most that others may hold while one client holds `lease`, which is kShared or kExclusive.
constexpr Lease compatible_with(Lease lease) {
  return lease == Lease::kExclusive ? Lease::kNamed : Lease::kShared;
}

constexpr Lease lease_from_wire(uint32_t value) {
  return value <= static_cast<uint32_t>(Lease::kExclusive) ? static_cast<Lease>(value)
                                                           : Lease::kNone;
}

}  // namespace sanfs
