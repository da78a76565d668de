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
  Result<std::shared_ptr<Volume>> create(const std::string& name, uint64_t blocks, bool on_request);
  Status grow(Volume& volume, uint64_t blocks);
  // No I/O to it may be under way.
  Status remove(Volume& volume);
  Status close();

 private:
  Pool(World& world, Records& records) : world_(world), records_(records) {}
  Status load();
  Status load_volume(const std::string& bytes);
  Status extend(Volume& volume, uint64_t blocks, const Records::Changes& along_with);

  World& world_;
  Records& records_;
  stored::Pool record_;
  std::deque<Disk> disks_;
  std::map<std::string, std::shared_ptr<Volume>> volumes_;
};

}  // namespace sanfs::target
