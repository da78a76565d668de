#include <cmath>
#include <list>

#include "tests/support/bare_initiator.h"
#include "tests/support/block_model.h"
#include "tests/support/tier_rig.h"

namespace sanfs::test {
namespace {

void with_rig(uint64_t seed, const TierRig::Sizes& sizes,
              absl::FunctionRef<void(Site&, TierRig&)> test) {
  simulate([&](Loop& loop) {
    Site site(loop, seed);
    TierRig rig(site, sizes);
    test(site, rig);
  });
}

void check_all(TierRig& rig, BlockModel& model) {
  for (uint64_t first = 0; first < rig.stack->block_count(); first += 256)
    must(model.check(first, 256, rig.reader()));
}

// Several users, each in a part of its own, until they have made `steps` or the target dies. There
// is more to read than the read cache holds, and to write than the write cache does.
void use_at_random(Site& site, TierRig& rig, BlockModel& model, int steps) {
  SeededRandom& random = site.random;
  const uint64_t part = rig.stack->block_count() / 4;
  std::ignore = for_each_at_once(site.loop, std::array{0, 1, 2, 3}, [&](int user) -> Status {
    for (int step = 0; step < steps; ++step) {
      const uint64_t count = random.any_scale(7);
      const uint64_t first = (user * part) + random.below(random.one_in(2) ? 64 : part - count);
      Status status = random.one_in(3) ? model.write(first, count, rig.writer())
                                       : model.check(first, count, rig.reader());
      if (status && random.one_in(16)) status = model.flush([&] { return rig.stack->flush(); });
      EXPECT_TRUE(status || rig.is_dead()) << message_of(status);
      TRY(status);
      if (random.one_in(16)) site.loop.sleep(1ms * random.any_scale(12));
    }
    return {};
  });
}

class TiersAtRandom : public testing::TestWithParam<uint64_t> {};

// Each round ends at a later flush of the flash, the disk or RocksDB's log than the one before.
TEST_P(TiersAtRandom, NoCutLosesAFlushedWriteOrShowsAnOlderOne) {
  with_rig(GetParam(), {.volume_bytes = 16 * kMiB}, [](Site& site, TierRig& rig) {
    BlockModel model(rig.stack->block_count());
    target::TierCounts total;
    for (uint64_t fatal = 0; fatal < 60 && !HasFailure(); ++fatal) {
      uint64_t flushes = 0;
      std::array hooks{&rig.files.before_sync, &site.disks.at("slow").before_flush,
                       &site.disks.at("flash").before_flush};
      for (auto* hook : hooks) {
        *hook = [&] {
          if (flushes++ == fatal) rig.kill();
        };
      }
      use_at_random(site, rig, model, 200);
      rig.kill();
      total.promotions += rig.counts().promotions;
      total.written_back += rig.counts().written_back;
      for (auto* hook : hooks) *hook = nullptr;
      rig.restart(!site.random.one_in(4));
      model.crash();
      if (fatal % 4 == 0) check_all(rig, model);
    }
    EXPECT_GT(std::min(total.promotions, total.written_back), 3000);  // More than either cache.
    must(rig.stack->detach(false));
    check_all(rig, model);
  });
}

TEST_P(TiersAtRandom, AFlashThatFailsNeverLetsAnOlderVersionShow) {
  with_rig(GetParam(), {}, [](Site& site, TierRig& rig) {
    BlockModel model(rig.stack->block_count());
    use_at_random(site, rig, model, 100);
    site.loop.sleep(20s);  // What follows is then too little to be written back at once.
    must(model.write(7, 1, rig.writer()));
    must(model.flush([&] { return rig.stack->flush(); }));
    must(model.write(8, 2, rig.writer()));
    site.disks.at("flash").broken = true;
    must(model.write(9, 100, rig.writer()));
    must(model.flush([&] { return rig.stack->flush(); }));
    const auto expect_only_those_lost = [&] {
      for (uint64_t block = 0; block < rig.stack->block_count(); ++block) {
        const Status read = model.check(block, 1, rig.reader());
        EXPECT_TRUE(block < 7 || block >= 109 || read.has_value() == (block >= 9)) << block;
      }
    };
    expect_only_those_lost();
    rig.restart(true);
    EXPECT_THAT(message_of(rig.stack->health()), testing::HasSubstr("only on its flash"));
    EXPECT_EQ(code_of(rig.stack->detach(false)), EIO);
    must(rig.stack->detach(true));
    rig.restart(true);
    must(rig.stack->health());
    expect_only_those_lost();
    must(model.write(7, 2, rig.writer()));
    must(model.check(7, 2, rig.reader()));
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, TiersAtRandom, seeds(1), testing::PrintToStringParamName());

TEST(Tiers, AFlashThatFailsWithOnlyCleanDataCostsNothingAndIsNotTrustedAgain) {
  for (const bool while_running : {true, false}) {
    with_rig(1, {}, [&](Site& site, TierRig& rig) {
      BlockModel model(rig.stack->block_count());
      use_at_random(site, rig, model, 50);
      site.loop.sleep(20s);
      site.disks.at("flash").broken = true;
      if (!while_running) rig.restart(true);
      must(rig.stack->health());
      check_all(rig, model);
      use_at_random(site, rig, model, 50);
      must(model.flush([&] { return rig.stack->flush(); }));
      site.disks.at("flash").broken = false;
      rig.restart(true);
      check_all(rig, model);
    });
  }
}

// Returns the share that did not come from the disks.
double hit_rate(Site& site, TierRig& rig, std::span<const uint64_t> blocks) {
  const uint64_t before = rig.counts().disk_reads;
  Block block;
  for (const uint64_t number : blocks) must(rig.reader()(number, block));
  site.loop.sleep(2s);
  return 1 - (static_cast<double>(rig.counts().disk_reads - before) /
              static_cast<double>(blocks.size()));
}

void scan(TierRig& rig) {
  std::vector<Block> blocks(64);
  for (uint64_t first = 0; first < rig.stack->block_count(); first += blocks.size())
    must(rig.reader()(first, std::as_writable_bytes(std::span(blocks))));
}

TEST(Tiers, BeatPlainLruOnZipfAndKeepTheHotSetThroughScansAndRestarts) {
  constexpr TierRig::Sizes kSizes{.volume_bytes = 320 * kMiB, .flash_bytes = 32 * kMiB};
  with_rig(1, kSizes, [&](Site& site, TierRig& rig) {
    const uint64_t size = rig.stack->block_count();
    const auto zipf = [&] {
      std::vector<uint64_t> blocks(20000);
      for (uint64_t& block : blocks)
        block =
            static_cast<uint64_t>(std::pow(size, site.random.below(1'000'000) / 1e6)) * 7919 % size;
      return blocks;
    };
    target::MemoryCache lru(kSizes.flash_bytes + kSizes.memory_bytes);
    const auto touch = [&](uint64_t block) {
      const bool hit = lru.find(target::VolumeBlock(block)) != nullptr;
      lru.put(target::VolumeBlock(block), {});
      return hit;
    };
    double rate = 0;
    double lru_rate = 0;
    for (int round = 0; round < 4; ++round) {
      scan(rig);
      std::ranges::for_each(std::views::iota(uint64_t{0}, size), touch);
      const std::vector<uint64_t> blocks = zipf();
      rate = hit_rate(site, rig, blocks);
      lru_rate = static_cast<double>(std::ranges::count_if(blocks, touch)) /
                 static_cast<double>(blocks.size());
    }
    const double unscanned = hit_rate(site, rig, zipf());
    rig.restart(true);
    const double restarted = hit_rate(site, rig, zipf());
    fmt::print("hits: {:.3f} after a scan, {:.3f} without, {:.3f} after a restart; LRU {:.3f}\n",
               rate, unscanned, restarted, lru_rate);
    EXPECT_GT(rate, lru_rate);
    EXPECT_GT(std::min(rate, restarted), 0.9 * unscanned);
  });
}

TEST(Tiers, EachInitiatorThatLostWritesWithTheFlashIsTold) {
  with_target(1, [](Site& site, Target& target) {
    target.attach_tiers("one", 16 * kMiB);
    Process process(site);
    std::array<std::unique_ptr<BlockDevice>, 3> devices;
    for (auto& device : devices)
      device = must(process.devices.open("srp://target/one", Access::kWrite));
    for (const uint64_t index : {1, 2})
      must(devices.at(index)->write(BlockAddress(index), Block()));
    site.disks.at("pool-flash-one").broken = true;
    for (const size_t index : {0, 1, 2})
      EXPECT_EQ(code_of(devices.at(index)->flush()), index == 0 ? 0 : EIO);
  });
}

TEST(Tiers, AVolumeThatHasLostItsDiskAndItsFlashCanBeRemoved) {
  with_target(1, [](Site& site, Target& target) {
    target.attach_tiers("one", 16 * kMiB);
    target.kill();
    site.disks.at("pool0").broken = site.disks.at("pool-flash-one").broken = true;
    target.start();
    wire::DetachTiers detach;
    detach.set_name("one");
    detach.set_force(true);
    must(target.ask(detach));
    must(Process(site).devices.destroy("srp://target/one"));
  });
}

}  // namespace
}  // namespace sanfs::test
