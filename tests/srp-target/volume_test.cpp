// Volumes, as our own initiator meets them.

#include "common/ag/registration.h"
#include "tests/support/bare_initiator.h"

namespace sanfs::test {
namespace {

constexpr const char* kOne = "srp://target/one";

Status write(BlockDevice& device, uint64_t block, char letter, size_t blocks = 1) {
  const Buffer buffer = Buffer::allocate(blocks * kBlockBytes);
  std::ranges::fill(buffer.first(blocks * kBlockBytes), std::byte(letter));
  return device.write(BlockAddress(block), buffer.first(blocks * kBlockBytes));
}

// A letter for each block, or '?' if it is a mixture.
std::string read(BlockDevice& device) {
  const Buffer buffer = Buffer::allocate(device.block_count() * kBlockBytes);
  must(device.read({}, buffer.first(device.block_count() * kBlockBytes)));
  std::string letters;
  for (uint64_t block = 0; block < device.block_count(); ++block) {
    const std::string_view bytes = as_text((buffer + (block * kBlockBytes)).first(kBlockBytes));
    letters += bytes.substr(1) == bytes.substr(0, kBlockBytes - 1) ? bytes[0] : '?';
  }
  return letters;
}

Status grow(Target& target, uint64_t bytes) {
  wire::GrowVolume request;
  request.set_name("one");
  request.set_blocks(bytes / kBlockBytes);
  TRY(target.ask(request));
  return {};
}

TEST(Volumes, NewAndGrownSpaceReadsAsZerosWhateverWasThere) {
  with_target(1, [](Site& site, Target& target) {
    Process process(site);
    must(process.devices.create("srp://target/two", 6 * kMiB));
    must(write(*must(process.devices.open("srp://target/two", Access::kWrite)), 0, 's', 1536));
    must(process.devices.destroy("srp://target/two"));
    target.add_disk(16 * kMiB);
    must(grow(target, 32 * kMiB));
    EXPECT_EQ(code_of(grow(target, 64 * kMiB)), ENOSPC);
    EXPECT_EQ(code_of(grow(target, kMiB)), EINVAL);
    std::string expected(8192, '\0');
    for (const uint64_t block : {2047, 3000, 7423}) {
      must(write(*must(process.devices.open(kOne, Access::kWrite)), block, 'w', 2));
      expected.replace(block, 2, "ww");
      target.cut_power();
      target.start();
    }
    EXPECT_TRUE(read(*must(process.devices.open(kOne, Access::kRead))) == expected);
  });
}

TEST(Volumes, SpaceOnRequestStaysWithinTheLimit) {
  with_target(1, [](Site& site, Target& target) {
    target.kill();
    target.start({.request_limit_blocks = 10 * kMiB / kBlockBytes});
    Process process(site);
    EXPECT_THAT(message_of(process.devices.create("srp://target/two", 3 * kMiB)),
                testing::HasSubstr("only 2 MiB more"));
    must(process.devices.create("srp://target/two", 2 * kMiB));
  });
}

TEST(Volumes, AMissingDiskFailsOnlyItsOwnVolumes) {
  with_target(1, [](Site& site, Target& target) {
    Process process(site);
    target.add_disk(64 * kMiB);
    must(process.devices.create("srp://target/two", kMiB));
    target.kill();
    site.disks.at("pool0").broken = true;
    target.start();
    EXPECT_THAT(message_of(write(*must(process.devices.open(kOne, Access::kWrite)), 0, 'a')),
                testing::HasSubstr("is missing"));
    must(write(*must(process.devices.open("srp://target/two", Access::kWrite)), 0, 'a'));
  });
}

class Initiator : public testing::TestWithParam<uint64_t> {};

TEST_P(Initiator, NoCallFailsAndNoWriteIsLostWhenTheTargetLosesPower) {
  with_target(GetParam(), [](Site& site, Target& target) {
    Process process(site);
    const auto device = must(process.devices.open(kOne, Access::kWrite));
    std::string expected(device->block_count(), '\0');
    TaskGroup writers(site.loop);
    for (uint64_t first = 0; first < 2048; first += 512) {
      writers.spawn([&, first] {
        for (char letter = 'a'; letter <= 'z'; ++letter) {
          const uint64_t block = first + site.random.below(32);
          const uint64_t count = site.random.any_scale(7);
          must(write(*device, block, letter, count));
          expected.replace(block, count, count, letter);
          if (site.random.one_in(16)) must(device->flush());
        }
      });
    }
    while (writers.running() > 0) {
      site.loop.sleep(1ms * site.random.any_scale(10));
      site.random.one_in(4) ? target.kill() : target.cut_power();
      target.start();
    }
    EXPECT_TRUE(read(*device) == expected);
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, Initiator, seeds(3), testing::PrintToStringParamName());

TEST(Initiators, GetThroughTheirKeptWritesThoughTheTargetKeepsFailing) {
  with_target(1, [](Site& site, Target& target) {
    Process process(site);
    const auto device = must(process.devices.open(kOne, Access::kWrite));
    constexpr size_t kBlocks = 2048;
    const Instant began = site.loop.now();
    for (size_t block = 0; block < kBlocks; ++block) must(write(*device, block, 'k'));
    const Duration uptime = (site.loop.now() - began) / 4;
    TaskGroup flushing(site.loop);
    flushing.spawn([&] { must(device->flush()); });
    for (int cuts = 0; cuts < 30 && flushing.running() > 0; ++cuts) {
      target.cut_power();
      target.start();
      site.loop.sleep(uptime);
    }
    EXPECT_EQ(flushing.running(), 0);
    flushing.join();
    EXPECT_TRUE(read(*device).starts_with(std::string(kBlocks, 'k')));
  });
}

TEST(Initiators, ThatWereFencedNeverSendTheirKeptWritesAgain) {
  with_target(1, [](Site& site, Target& target) {
    Process process(site);
    const auto owner = must(process.devices.open(kOne, Access::kWrite));
    const auto fenced = must(process.devices.open(kOne, Access::kWrite));
    for (BlockDevice* device : {owner.get(), fenced.get()})
      EXPECT_TRUE(must(register_host(*device)));
    must(owner->reservations()->reserve());
    must(write(*fenced, 0, 'f'));
    must(owner->reservations()->preempt(key_on(*fenced)));
    EXPECT_EQ(code_of(register_host(*fenced)), EBADE);
    must(write(*owner, 0, 'o'));
    must(owner->flush());
    target.cut_power();
    target.start();
    EXPECT_EQ(code_of(fenced->flush()), EBADE);
    EXPECT_EQ(read(*fenced)[0], 'o');
  });
}

TEST(Initiators, GoOnOverTcpWhileRdmaIsSilent) {
  with_target(1, [](Site& site, Target& target) {
    target.kill();
    target.start({.rdma_address = "0.0.0.0:1"});
    Process process(site);
    const auto device = must(process.devices.open(kOne, Access::kWrite));
    must(write(*device, 0, 'a'));
    process.rdma_fate->isolate(true);
    const Instant began = site.loop.now();
    must(write(*device, 1, 'b'));
    EXPECT_THAT((site.loop.now() - began) / 1s, testing::AllOf(testing::Ge(6), testing::Le(12)));
    EXPECT_THAT(read(*device), testing::StartsWith("ab"));

    process.rdma_fate->isolate(false);
    site.loop.sleep(35s);
    const Instant healed_at = site.loop.now();
    process.fate->isolate(true);  // From TCP.
    must(write(*device, 2, 'c'));
    EXPECT_LT(site.loop.now(), healed_at + 1s);
    process.fate->isolate(false);
  });
}

TEST(Initiators, GiveUpAfterTenMinutesAndThenAdmitTheLoss) {
  with_target(1, [](Site& site, Target& target) {
    Process process(site);
    const auto device = must(process.devices.open(kOne, Access::kWrite));
    must(write(*device, 0, 'a'));
    target.cut_power();
    const Instant began = site.loop.now();
    EXPECT_THAT(message_of(write(*device, 1, 'b')), testing::HasSubstr("out of reach"));
    EXPECT_EQ((site.loop.now() - began) / 1min, 10);
    target.start();
    site.loop.sleep(1s);
    must(write(*device, 1, 'b'));
    EXPECT_EQ(code_of(device->flush()), EIO);
  });
}

}  // namespace
}  // namespace sanfs::test
