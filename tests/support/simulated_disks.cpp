#include "tests/support/simulated_disks.h"

#include "common/format/block.h"
#include "common/format/superblocks.h"

namespace sanfs::test {

void Disk::read(uint64_t block, MutableBytes into) const {
  if (const auto versions = unflushed_.find(block); versions != unflushed_.end()) {
    std::ranges::copy(versions->second.back().bytes, into.begin());
  } else if (const auto bytes = durable_.find(block); bytes != durable_.end()) {
    std::ranges::copy(bytes->second, into.begin());
  } else {
    std::memset(into.data(), starts_as_zeros ? 0 : static_cast<int>(kGarbage), into.size());
  }
}

void Disk::write(uint64_t block, Bytes from) {
  if (block >= kDeviceHeaderBlocks) ++writes_past_header;
  unflushed_[block].push_back({++write_count_, {from.data(), from.data() + from.size()}});
}

void Disk::flush(uint64_t up_to_count) {
  for (auto& [block, versions] : unflushed_) {
    while (!versions.empty() && versions.front().count <= up_to_count) {
      durable_[block] = std::move(versions.front().bytes);
      versions.erase(versions.begin());
    }
  }
  std::erase_if(unflushed_, [](const auto& block) { return block.second.empty(); });
}

void Disk::cut_power(SeededRandom& random) {
  for (const auto& [block, versions] : std::exchange(unflushed_, {})) {
    ByteVector& bytes =
        durable_.try_emplace(block, kBlockBytes, starts_as_zeros ? std::byte{} : kGarbage)
            .first->second;
    for (const Version& version : versions) {
      const bool torn = random.one_in(3);
      const bool kept = random.one_in(2);
      for (size_t at = 0; at < kBlockBytes; at += kSectorBytes) {
        if (torn ? random.one_in(2) : kept)
          std::memcpy(&bytes[at], &version.bytes[at], kSectorBytes);
      }
    }
  }
}

std::set<uint64_t> Disk::written_blocks() const {
  std::set<uint64_t> blocks;
  for (const auto& [block, bytes] : durable_) blocks.insert(block);
  for (const auto& [block, versions] : unflushed_) blocks.insert(block);
  return blocks;
}

class DiskPort::Device final : public BlockDevice, Reservations {
 public:
  Device(DiskPort& port, const std::string& path, Access access)
      : port_(port), name_(path), disk_(port.disks_.at(path)), access_(access) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() override {
    for (const ClientId holder : claims_) host_claims().erase(host_claims().find(holder));
  }

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] uint64_t block_count() const override { return disk_.block_count; }

  Status read(BlockAddress first, MutableBytes into) override {
    return transfer(first, into, [&](uint64_t block, auto bytes) { disk_.read(block, bytes); });
  }

  Status write(BlockAddress first, Bytes from) override {
    INVARIANT(access_ == Access::kWrite);
    if (disk_.before_write && first.value >= kDeviceHeaderBlocks) disk_.before_write();
    bool fenced = false;
    TRY(transfer(first, from, [&](uint64_t block, auto bytes) {
      fenced = is_fenced();
      if (!fenced) disk_.write(block, bytes);
    }));
    return fenced ? fail(EBADE) : Status();
  }

  Status flush() override {
    const uint64_t count = disk_.write_count();
    if (disk_.before_flush) disk_.before_flush();
    TRY(pause());
    if (is_fenced()) return fail(EBADE);
    disk_.flush(count);
    return pause();
  }

  Status zero(BlockAddress /*first*/, uint64_t /*count*/) override {
    return disk_.starts_as_zeros && disk_.writes_past_header == 0 ? Status() : fail(ENOTSUP);
  }

  void stop_waiting() override { is_given_up_ = true; }

  Status claim(ClientId holder) override {
    if (claimed_by(holder)) return fail(EBUSY);
    if (claims_.insert(holder).second) host_claims().insert(holder);
    return {};
  }

  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override {
    return holder ? host_claims().count(*holder) > claims_.count(*holder)
                  : host_claims().size() > claims_.size();
  }

  [[nodiscard]] uint64_t claim_scope() const override {
    return std::hash<std::string>()(fmt::format("{} on {}", name_, port_.host_));
  }

  Reservations* reservations() override { return disk_.has_reservations ? this : nullptr; }

 private:
  [[nodiscard]] bool covers_host() const override { return true; }
  [[nodiscard]] uint64_t key() const override { return port_.host_ + 1; }
  Result<bool> is_registered() override {
    TRY(pause());
    return disk_.keys.contains(key());
  }
  Status register_key() override {
    TRY(pause());
    disk_.keys.insert(key());
    return {};
  }
  Status reserve() override {
    return as_registrant([&] { disk_.is_reserved = true; });
  }
  Status preempt(uint64_t other) override {
    return as_registrant(
        [&] { other == kAllOthers ? void(disk_.keys = {key()}) : void(disk_.keys.erase(other)); });
  }
  Status as_registrant(absl::FunctionRef<void()> change) {
    if (!TRY(is_registered())) return fail(EBADE);
    change();
    return {};
  }
  [[nodiscard]] bool is_fenced() const { return disk_.is_reserved && !disk_.keys.contains(key()); }
  [[nodiscard]] std::multiset<ClientId>& host_claims() const { return disk_.claims[port_.host_]; }

  Status pause() {
    port_.loop_.sleep(1us * port_.random_.any_scale(12));
    while (port_.loop_.now() < disk_.away_until) {
      if (is_given_up_ || port_.fate_.is_dead()) return fail(EIO, "{} is away", name_);
      port_.loop_.sleep(100ms);
    }
    port_.fate_.wait_for_disks();
    if (port_.fate_.is_dead() || disk_.broken) return fail(EIO, "{} does not answer", name_);
    return {};
  }

  template <class Span, class Step>
  Status transfer(BlockAddress first, Span memory, Step step) {
    INVARIANT(reinterpret_cast<uintptr_t>(memory.data()) % kBlockBytes == 0);
    INVARIANT(memory.size() % kBlockBytes == 0);
    const uint64_t count = memory.size() / kBlockBytes;
    if (first.value + count > disk_.block_count) return fail(EIO, "past the end of {}", name_);
    TRY(pause());
    for (uint64_t index = 0; index < count; ++index) {
      step(first.value + index, memory.subspan(index * kBlockBytes, kBlockBytes));
    }
    return pause();
  }

  DiskPort& port_;
  std::string name_;
  Disk& disk_;
  Access access_;
  bool is_given_up_ = false;
  std::set<ClientId> claims_;
};

Result<std::unique_ptr<BlockDevice>> DiskPort::open(const std::string& path, Access access) {
  if (!disks_.contains(path)) return fail_system(ENOENT, path);
  return std::make_unique<Device>(*this, path, access);
}

Status DiskPort::create(const std::string& path, uint64_t bytes) {
  return disks_.emplace(path, bytes / kBlockBytes).second ? Status() : fail(EEXIST);
}

Status DiskPort::destroy(const std::string& path) {
  return disks_.erase(path) > 0 ? Status() : fail(ENOENT);
}

std::vector<std::string> DiskPort::candidates(const std::string& /*path*/) const {
  std::vector<std::string> paths;
  for (const auto& [path, disk] : disks_) paths.push_back(path);
  return paths;
}

}  // namespace sanfs::test
