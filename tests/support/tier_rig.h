#pragma once

#include "common/protocol/convert.h"
#include "mds/space/members.h"
#include "srp-target/tiers/tier_stack.h"
#include "srp-target/volumes/pool.h"
#include "srp-target/volumes/rocks_records.h"
#include "tests/support/crashing_files.h"
#include "tests/support/process.h"

namespace sanfs::test {

// One volume under tiers, on the disks "slow" and "flash", with its records in a real RocksDB.
class TierRig {
 public:
  struct Sizes {
    uint64_t volume_bytes = 12 * kMiB;
    uint64_t flash_bytes = 16 * kMiB;
    uint64_t memory_bytes = 16 * kMiB;
  };

  TierRig(Site& site, const Sizes& sizes) : site_(site) {
    open_pool();
    must(pool_->add_disk(make_disk("slow", sizes.volume_bytes + (4 * kMiB))));
    stored::Volume record;
    record.set_name("one");
    must(pool_->create(record,
                       std::array{target::VolumeRange::of({}, sizes.volume_bytes / kBlockBytes)}));
    open_stack();
    stored::Volume::Tiers tiers;
    *tiers.mutable_flash() = make_disk("flash", sizes.flash_bytes);
    tiers.set_memory_bytes(sizes.memory_bytes);
    must(stack->attach(tiers));
  }
  TierRig(const TierRig&) = delete;
  TierRig& operator=(const TierRig&) = delete;
  ~TierRig() { kill(); }

  // Every call fails from now on.
  void kill() {
    process_->fate->kill();
    files.is_off = true;
  }
  [[nodiscard]] bool is_dead() const { return process_->fate->is_dead(); }

  // Once no fiber is in it.
  void restart(bool loses_power) {
    kill();
    stack.reset();
    pool_.reset();
    records_.reset();
    files.is_off = false;
    if (loses_power) {
      files.cut_power(site_.random);
      for (auto& [path, disk] : site_.disks) disk.cut_power(site_.random);
    }
    open_pool();
    open_stack();
  }

  target::TierCounts counts() const {
    target::TierCounts found;
    must(stack->with_tiers([&](target::Tiers& tiers) {
      found = tiers.counts();
      return Status();
    }));
    return found;
  }

  auto reader() const {
    return [this](uint64_t first, MutableBytes into) {
      return stack->read(target::VolumeBlock(first), into);
    };
  }
  auto writer() const {
    return [this](uint64_t first, Bytes from) {
      return stack->write(target::VolumeBlock(first), from);
    };
  }

  CrashingFiles files;

 private:
  stored::Pool::Disk make_disk(const std::string& path, uint64_t bytes) {
    must(process_->port.create(path, bytes));
    site_.disks.at(path).starts_as_zeros = true;
    const auto device = must(process_->port.open(path, Access::kWrite));
    stored::Pool::Disk record;
    record.set_path(path);
    record.set_blocks(bytes / kBlockBytes);
    to_wire(must(mds::label_members(std::array{device.get()}, pool_->id(), kPoolDisk, site_.random))
                .members.front()
                .device,
            record.mutable_device());
    return record;
  }

  void open_pool() {
    process_ = std::make_unique<Process>(site_);
    const auto blocker = [this](absl::FunctionRef<void()> call) {
      site_.loop.sleep(1us * site_.random.any_scale(10));
      call();
      site_.loop.sleep(1us * site_.random.any_scale(10));
    };
    records_ = must(target::open_rocks_records(blocker, files, files.folder));
    pool_ = must(target::Pool::open(process_->world, *records_));
  }

  void open_stack() {
    stack = std::make_unique<target::TierStack>(process_->world, pool_->id(),
                                                *must(pool_->find("one")), *records_);
    must(stack->load());
  }

  Site& site_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<target::Records> records_;
  std::unique_ptr<target::Pool> pool_;

 public:
  std::unique_ptr<target::TierStack> stack;  // Last, so that it goes first.
};

}  // namespace sanfs::test
