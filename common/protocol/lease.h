// What a client may cache of an inode, and what others may demand of it.
#pragma once

#include "common/base/range_map.h"

namespace sanfs {

// Each step includes those before it.
enum class Lease : uint8_t {
  kNone,
  kKept,       // The inode outlives its last name, as an open file must.
  kNamed,      // Cache the names that lead to it.
  kShared,     // Cache its attributes, and a directory's entries. No other client is writing it.
  kExclusive,  // Change those, and log the changes. No other client caches them.
  kSole,       // Rename or remove it, in exclusive directories. No other client holds it at all.
};

// Bytes of a file that a client wants to read, or to write as well.
struct Portion {
  static constexpr uint64_t kUnitBytes = kMiB;

  ByteRange range;
  bool writing = false;

  // Leases split only between units.
  [[nodiscard]] ByteRange whole_units() const;
};

// The most that other clients may keep while one client does something.
struct Limit {
  Lease lease = Lease::kShared;
  Portion taken;               // No one else writes it, nor reads it if it is taken for writing.
  bool glimpse = false;        // Those who go on writing say how far they have come.
  bool if_convenient = false;  // The client only expects to need it, so others may decline.
  bool is_weak = false;        // A weak reader may release first, and drop its pages then.

  static Limit to_use(Portion portion) {
    return {portion.writing ? Lease::kNamed : Lease::kShared,
            {portion.whole_units(), portion.writing}};
  }
};

inline constexpr Portion kReadingAll{ByteRange::all(), false};
inline constexpr Portion kWritingAll{ByteRange::all(), true};

// All that one client holds of one inode. A shared lease comes with the right to read everywhere.
// Whatever changes a mode, an owner or an extended attribute stops the other writers first, so
// these stay true for a writer even without that lease.
struct Holding {
  Lease lease = Lease::kNone;
  ByteRanges readable;  // Cache its layout and data.
  ByteRanges writable;  // Write, buffer and commit. A part of `readable`.

  [[nodiscard]] bool permits(Portion portion) const {
    return (portion.writing ? writable : readable).covers(portion.range);
  }

  // The ranges that would be in the way of another client's reading, or writing.
  [[nodiscard]] const ByteRanges& against(bool writing) const {
    return writing ? readable : writable;
  }

  [[nodiscard]] bool is_within(const Limit& limit) const {
    return lease <= limit.lease && !against(limit.taken.writing).overlaps(limit.taken.range);
  }

  void extend(Portion portion);
  void reduce(const Limit& limit);
};

}  // namespace sanfs
