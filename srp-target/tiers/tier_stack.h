#pragma once

#include "common/io/gate.h"
#include "srp-target/tiers/tiers.h"

namespace sanfs::target {

// A volume with whatever tiers it has, which come and go while it is in use.
class TierStack final : public Space {
 public:
  static constexpr uint64_t kLeastMemoryBytes = 16 * kMiB;

  TierStack(World& world, const UniqueId& pool, Volume& volume, Records& records)
      : world_(world), pool_(pool), volume_(volume), records_(records) {}

  // If its flash is missing and has dirty blocks, it is unhealthy until that is detached.
  Status load();
  Status close();

  // The caller makes one such change at a time.
  Status attach(const stored::Volume::Tiers& record);
  Status detach(bool may_lose);

  // Fails if it has none.
  Status with_tiers(absl::FunctionRef<Status(Tiers&)> work);

  [[nodiscard]] uint64_t block_count() const override { return volume_.block_count(); }
  [[nodiscard]] Status health() const override { return refusal_ ? volume_.health() : refusal_; }
  Status read(VolumeBlock first, MutableBytes into) override;
  Status write(VolumeBlock first, Bytes from) override;
  Status discard(VolumeRange range) override;
  Status flush() override;

 private:
  Status start_tiers(uint64_t memory_bytes);

  World& world_;
  UniqueId pool_;
  Volume& volume_;
  Records& records_;
  std::unique_ptr<Disk> flash_;
  std::unique_ptr<Tiers> tiers_;
  Status refusal_;
  Gate gate_;
};

}  // namespace sanfs::target
