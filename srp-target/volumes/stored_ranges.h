#pragma once

#include "common/base/range_map.h"
#include "srp-target/volumes/records.h"
#include "srp-target/volumes/space.h"

namespace sanfs::target {

// A set of a volume's blocks, with a record for each run. One change is made at a time.
class StoredRanges {
 public:
  StoredRanges(Records& records, std::string prefix)
      : records_(records), prefix_(std::move(prefix)) {}

  Status load();
  [[nodiscard]] const RangeMap<VolumeBlock>& get() const { return ranges_; }

  // It shows once it is durable.
  Status change(std::span<const VolumeRange> ranges, bool are_present,
                Records::Changes along_with = {});

 private:
  Records& records_;
  std::string prefix_;
  RangeMap<VolumeBlock> ranges_;
};

}  // namespace sanfs::target
