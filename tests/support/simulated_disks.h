// Hostile disks. Each request takes a random time, a block that was never written holds garbage,
// and a power cut keeps or drops each sector of each unflushed write by chance.
#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "common/io/block_device.h"
#include "common/io/loop.h"
#include "tests/support/fate.h"
#include "tests/support/testing.h"

namespace sanfs::test {

class Disk {
 public:
  static constexpr std::byte kGarbage{0xee};

  explicit Disk(uint64_t blocks) : block_count(blocks) {}

  void read(uint64_t block, MutableBytes into) const;
  void write(uint64_t block, Bytes from);

  // A flush covers the writes that were counted when it began.
  [[nodiscard]] uint64_t write_count() const { return write_count_; }
  void flush(uint64_t up_to_count);
  void cut_power(SeededRandom& random);
  [[nodiscard]] std::set<uint64_t> written_blocks() const;

  uint64_t block_count;
  std::map<uint64_t, std::multiset<ClientId>> claims;  // By host.
  bool has_reservations = false;
  bool is_reserved = false;
  std::set<uint64_t> keys;
  std::function<void()> before_flush;
  std::function<void()> before_write;  // Past the header.
  Instant away_until;                  // Calls wait, as for a target that is out of reach.
  bool broken = false;
  bool starts_as_zeros = false;  // Then it can also zero what has never been written.
  uint64_t writes_past_header = 0;

 private:
  struct Version {
    uint64_t count = 0;
    ByteVector bytes;
  };

  uint64_t write_count_ = 0;
  std::unordered_map<uint64_t, ByteVector> durable_;
  std::map<uint64_t, std::vector<Version>> unflushed_;
};

using Disks = std::map<std::string, Disk>;

// One process's way to the disks.
class DiskPort final : public DeviceSource {
 public:
  DiskPort(Loop& loop, SeededRandom& random, Disks& disks, const Fate& fate, uint64_t host)
      : loop_(loop), random_(random), disks_(disks), fate_(fate), host_(host) {}

  Result<std::unique_ptr<BlockDevice>> open(const std::string& path, Access access) override;
  Status create(const std::string& path, uint64_t bytes) override;
  Status destroy(const std::string& path) override;
  [[nodiscard]] bool is_stable_path(const std::string& /*path*/) const override { return false; }
  [[nodiscard]] std::vector<std::string> candidates(const std::string& path) const override;

 private:
  class Device;

  Loop& loop_;
  SeededRandom& random_;
  Disks& disks_;
  const Fate& fate_;
  uint64_t host_;
};

}  // namespace sanfs::test
