// A storage target whose disks are MODELS of slow ones, by the ends of their names. Each is a real
// file that serves one request at a time.
//   .slow  a spinning disk, whose head takes 8 ms to seek and then moves 150 MiB a second
//   .busy  an array with 50 MiB a second to spare

#include <gflags/gflags.h>

#include "common/base/command_line.h"
#include "common/base/log.h"
#include "common/io/signals.h"
#include "common/net/cluster_key.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "common/real_world.h"
#include "srp-target/server.h"
#include "srp-target/volumes/rocks_records.h"

DEFINE_string(key, "", "new FILE for the cluster key");

namespace sanfs::bench {
namespace {

class SlowDisk final : public BlockDevice {
 public:
  SlowDisk(Loop& loop, std::unique_ptr<BlockDevice> file, Duration seek, uint64_t bytes_per_second)
      : loop_(loop),
        file_(std::move(file)),
        seek_(seek),
        block_time_(Duration(1s) * kBlockBytes / bytes_per_second) {}

  [[nodiscard]] const std::string& name() const override { return file_->name(); }
  [[nodiscard]] uint64_t block_count() const override { return file_->block_count(); }
  Status read(BlockAddress first, MutableBytes into) override {
    return transfer(first, into.size(), [&] { return file_->read(first, into); });
  }
  Status write(BlockAddress first, Bytes from) override {
    return transfer(first, from.size(), [&] { return file_->write(first, from); });
  }
  Status flush() override { return file_->flush(); }
  Status zero(BlockAddress first, uint64_t count) override { return file_->zero(first, count); }
  Status claim(ClientId holder) override { return file_->claim(holder); }
  [[nodiscard]] bool claimed_by(std::optional<ClientId> holder) const override {
    return file_->claimed_by(holder);
  }
  [[nodiscard]] uint64_t claim_scope() const override { return file_->claim_scope(); }

 private:
  // It reorders a stream within this.
  static constexpr uint64_t kTrackBlocks = 2 * kMiB / kBlockBytes;

  Status transfer(BlockAddress first, size_t bytes, absl::FunctionRef<Status()> real) {
    const bool is_near = first + kTrackBlocks >= head_ && first <= head_ + kTrackBlocks;
    const Instant done = free_at_ = std::max(free_at_, loop_.now()) + (is_near ? 0ns : seek_) +
                                    (block_time_ * (bytes / kBlockBytes));
    head_ = first + (bytes / kBlockBytes);
    Status status = real();
    if (loop_.now() < done) loop_.sleep(done - loop_.now());
    return status;
  }

  Loop& loop_;
  std::unique_ptr<BlockDevice> file_;
  Duration seek_;
  Duration block_time_;
  BlockAddress head_;
  Instant free_at_;
};

class ModelDevices final : public DeviceSource {
 public:
  explicit ModelDevices(World& real) : real_(real) {}

  Result<std::unique_ptr<BlockDevice>> open(const std::string& path, Access access) override {
    auto device = TRY(real_.devices.open(path, access));
    if (path.ends_with(".slow"))
      return std::make_unique<SlowDisk>(real_.loop, std::move(device), 8ms, 150 * kMiB);
    if (path.ends_with(".busy"))
      return std::make_unique<SlowDisk>(real_.loop, std::move(device), 0ms, 50 * kMiB);
    return device;
  }
  Status create(const std::string& path, uint64_t bytes) override {
    return real_.devices.create(path, bytes);
  }
  Status destroy(const std::string& path) override { return real_.devices.destroy(path); }
  [[nodiscard]] bool is_stable_path(const std::string& /*path*/) const override { return true; }
  [[nodiscard]] std::vector<std::string> candidates(const std::string& path) const override {
    return {path};
  }

 private:
  World& real_;
};

Result<int> serve(const std::string& folder, HostLoop& loop, World& real) {
  ModelDevices devices(real);
  World world{loop, devices, real.random, real.host};
  Address address{"127.0.0.1", 0};
  const auto streams = require_key(loop, TRY(listen_tcp(loop, address)),
                                   TRY(ClusterKey::create(world.random, FLAGS_key, "")));
  const StopSignals signals(loop, [&] { streams->close(); });
  const auto records = TRY(target::open_rocks_records(loop, folder));
  const auto server = TRY(target::Server::open(world, *records, {}));
  log::as_server();
  log::info("serving volumes on {}", address.text());
  TRY(server->run(*streams, nullptr));
  return 0;
}

}  // namespace
}  // namespace sanfs::bench

int main(int argc, char** argv) {
  const sanfs::Command command{.name = "sanfs_slow_target",
                               .synopsis = "STATE_DIR --key FILE",
                               .description = "example: sanfs_slow_target state --key new.key",
                               .flags_file = __FILE__};
  return sanfs::run_command(command, argc, argv, [](const sanfs::Arguments& arguments) {
    return sanfs::run_in_real_world({}, [&](auto& loop, auto& world) {
      return sanfs::bench::serve(arguments[0], loop, world);
    });
  });
}
