#include "common/net/rdma/fabric.h"
#include "common/srp/remote_disk.h"
#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

// As tests/system/test_rdma.py sets it up.
class LinuxTarget final : public srp::Connector {
 public:
  LinuxTarget(Fabric& fabric, std::string host) : fabric_(fabric), host_(std::move(host)) {}

  Result<std::unique_ptr<srp::Session>> connect() override {
    return srp::Session::log_in(fabric_.loop(), TRY(fabric_.connect({host_, 5557})),
                                {{0, 1}, {2, 2}});
  }

 private:
  Fabric& fabric_;
  std::string host_;
};

TEST(ForeignTarget, ReturnsWhatOurInitiatorWrote) {
  const char* host = std::getenv("SANFS_RDMA_HOST");
  if (host == nullptr) GTEST_SKIP() << "needs Linux's ib_srpt; scripts/test-vm runs it";
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    Fabric fabric(*loop);
    srp::KeptWrites memory;
    auto connector = std::make_unique<LinuxTarget>(fabric, host);
    auto session = must(connector->connect());
    const auto disk = must(srp::open_remote_disk(
        *loop, {"linux",
                std::make_unique<srp::Initiator>(*loop, "linux", std::move(connector),
                                                 std::move(session), memory),
                memory}));
    ASSERT_EQ(disk->block_count() * kBlockBytes, 8 * kMiB);
    SeededRandom random(1);
    TaskGroup users(*loop);
    for (uint64_t first = 0; first < disk->block_count(); first += 256) {
      users.spawn([&, first] {
        for (const uint64_t blocks : {1, 2, 3, 65, 256}) {
          const std::string bytes = random.text(blocks * kBlockBytes);
          std::string seen(bytes.size(), '-');
          must(disk->write(BlockAddress(first), text_bytes(bytes)));
          must(disk->read(BlockAddress(first), std::as_writable_bytes(std::span(seen))));
          EXPECT_TRUE(seen == bytes);
        }
      });
    }
    users.join();
    must(disk->write(BlockAddress(1), text_bytes(std::string(kBlockBytes, 's'))));
    must(disk->flush());
  });
}

}  // namespace
}  // namespace sanfs::test
