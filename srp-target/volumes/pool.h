#pragma once

#include "srp-target/volumes/volume.h"

namespace sanfs::target {

// A target's disks, and the volumes that are carved from them. Each change is durable when it
// returns, and the caller makes one at a time.
class Pool {
 public:
  static constexpr uint32_t kMostLuns = 16384;
  static constexpr size_t kMostVolumes = 1000;

  // A disk that is missing is logged, and fails the volumes that lie on it.
  static Result<std::unique_ptr<Pool>> open(World& world, Records& records);

  [[nodiscard]] UniqueId id() const;
  [[nodiscard]] const std::deque<Disk>& disks() const { return disks_; }
  [[nodiscard]] const std::map<std::string, std::shared_ptr<Volume>>& volumes() const {
    return volumes_;
  }
  [[nodiscard]] Result<std::shared_ptr<Volume>> find(const std::string& name) const;

  Status add_disk(const stored::Pool::Disk& record);
  [[nodiscard]] const std::string& group() const { return record_.group(); }
  Status set_group(std::string group);

  // Gives `record` a number, space for `ranges`, and an identity unless it has one.
  Result<std::shared_ptr<Volume>> create(stored::Volume record,
                                         std::span<const VolumeRange> ranges);
  // Stores `record` without the extents in `range`, whose space is free once `settle` has returned.
  Status shrink(Volume& volume, stored::Volume record, VolumeRange range,
                absl::FunctionRef<void()> settle);
  Status grow(Volume& volume, uint64_t blocks);
  // No I/O to it may be under way.
  Status remove(Volume& volume);
  Status close();

 private:
  Pool(World& world, Records& records) : world_(world), records_(records) {}
  Status load();
  Status load_volume(const std::string& bytes);
  Status extend(Volume& volume, std::span<const VolumeRange> ranges,
                const Records::Changes& along_with);

  World& world_;
  Records& records_;
  stored::Pool record_;
  std::deque<Disk> disks_;
  std::map<std::string, std::shared_ptr<Volume>> volumes_;
};

}  // namespace sanfs::target
