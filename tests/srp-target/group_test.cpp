#include "ag-tools/move/group.h"

#include "common/ag/registration.h"
#include "common/srp/placement.h"
#include "tests/support/block_model.h"
#include "tests/support/simulated_target.h"

namespace sanfs::test {
namespace {

constexpr uint64_t kSpreadBlocks = 80 * kMiB / kBlockBytes;

// Three targets with a volume spread over them, and a fourth that has not joined.
struct Members {
  explicit Members(Site& site)
      : tool(site),
        group(site.loop, [&](const Address& target) { return tool.portal_to(site, target); }) {
    for (size_t number = 0; number < 4; ++number)
      targets.emplace_back(site, number).add_disk(48 * kMiB);
    for (const size_t number : {1, 2}) must(add(number));
    must(group.create_spread({targets[1].address(), "wide"}, kSpreadBlocks, site.random));
  }

  Result<uint64_t> add(size_t number, const tools::Supervision& supervision = {}) {
    return group.add(targets[0].address(), targets[number].address(), supervision);
  }
  double share_of(size_t number) {
    return static_cast<double>(
               must(targets[number].ask(wire::ListVolumes())).volumes(0).held_blocks()) /
           kSpreadBlocks;
  }

  std::deque<Target> targets;
  Process tool;
  tools::TargetGroup group;
};

void with_members(uint64_t seed, absl::FunctionRef<void(Site&, Members&)> test) {
  simulate([&](Loop& loop) {
    Site site(loop, seed);
    Members members(site);
    test(site, members);
  });
}

TEST(Placement, IsEvenAndMovesOnlyTheNewMembersShare) {
  for (const uint64_t blocks : {uint64_t{30'001}, uint64_t{1} << 30}) {
    const srp::Placement placement(blocks);
    EXPECT_EQ(srp::Placement::kStepBlocks % placement.chunk_blocks(), 0);
    const auto length_of = [](const auto& ranges) {
      return std::ranges::fold_left(ranges, 0.0, [](double sum, auto range) {
        return sum + static_cast<double>(range.length());
      });
    };
    for (size_t count = 2; count <= 16; ++count) {
      double moved = 0;
      for (size_t member = 0; member < count; ++member) {
        EXPECT_NEAR(length_of(placement.share_of(member, count)) * count / blocks, 1, 0.15)
            << member << " of " << count;
        moved += length_of(placement.owed_by(member, {count}));
      }
      EXPECT_EQ(moved, length_of(placement.share_of(count - 1, count)));
    }
  }
}

TEST(Groups, FindAVolumeThroughAnyMemberAndRefuseItsNameTwice) {
  with_members(1, [](Site& site, Members& members) {
    Process process(site);
    must(process.devices.create("srp://target-2/narrow", kMiB));
    for (const char* host : {"target", "target-1", "target-2"}) {
      EXPECT_EQ(must(process.devices.open(fmt::format("srp://{}/narrow", host), Access::kRead))
                    ->block_count(),
                256);
      EXPECT_EQ(must(process.devices.open(fmt::format("srp://{}/wide", host), Access::kRead))
                    ->block_count(),
                kSpreadBlocks);
    }
    EXPECT_EQ(code_of(process.devices.create("srp://target/narrow", kMiB)), EEXIST);
    EXPECT_EQ(code_of(process.devices.open("srp://target/other", Access::kRead)), ENOENT);
    must(process.devices.create("srp://target-3/narrow", kMiB));
    EXPECT_EQ(code_of(members.add(3)), EEXIST);
    members.targets[2].kill();
    EXPECT_EQ(code_of(process.devices.create("srp://target/narrow", kMiB)), EIO);
  });
}

TEST(Groups, BlocksThatWereLostMoveAsLostAndAReaderFollowsWithoutRegistering) {
  with_members(1, [](Site& site, Members& members) {
    Process process(site);
    const auto reader = must(process.devices.open("srp://target/wide", Access::kRead));
    const auto owner = must(process.devices.open("srp://target/wide", Access::kWrite));
    must(register_host(*owner));
    must(owner->reservations()->reserve());
    members.targets[0].attach_tiers("wide", 16 * kMiB);
    Block block{};
    for (uint64_t at = 0; at < 240 * 64; at += 64) must(owner->write(BlockAddress(at), block));
    site.disks.at("pool-flash-wide").broken = true;
    EXPECT_EQ(code_of(owner->flush()), EIO);
    const auto unreadable = [&] {
      return std::views::iota(0, 240 * 2) | std::views::filter([&](int step) {
               return !reader->read(BlockAddress(step * 32), block);
             }) |
             std::ranges::to<std::set>();
    };
    const std::set<int> before = unreadable();
    must(members.add(3));
    EXPECT_THAT(before, testing::Not(testing::IsEmpty()));
    EXPECT_EQ(unreadable(), before);
  });
}

TEST(Groups, AMemberNoLongerCountsTheLostBlocksThatItHasGivenAway) {
  with_members(1, [](Site& site, Members& members) {
    const auto lost_on = [&](size_t number) {
      return must(members.targets[number].ask(wire::ListVolumes())).volumes(0).lost_blocks();
    };
    Process process(site);
    const auto device = must(process.devices.open("srp://target/wide", Access::kWrite));
    members.targets[0].attach_tiers("wide", 16 * kMiB);
    const Block block{};
    for (uint64_t at = 0; at < 240 * 64; at += 64) must(device->write(BlockAddress(at), block));
    site.disks.at("pool-flash-wide").broken = true;
    EXPECT_EQ(code_of(device->flush()), EIO);
    const uint64_t before = lost_on(0);
    must(members.add(3));
    EXPECT_GT(lost_on(3), 0);
    EXPECT_EQ(lost_on(0) + lost_on(3), before);
  });
}

TEST(Groups, AMoveGoesOnAfterAPauseInWhichTheTargetsHaveHungUp) {
  with_members(1, [](Site& site, Members& members) {
    bool has_paused = false;
    const auto pause_once = [&](uint64_t /*done_bytes*/, uint64_t /*total_bytes*/) {
      if (!std::exchange(has_paused, true)) site.loop.sleep(70s);
      return Status();
    };
    must(members.add(3, {.on_progress = pause_once}));
    EXPECT_TRUE(has_paused);
  });
}

class GroupsAtRandom : public testing::TestWithParam<uint64_t> {};

TEST_P(GroupsAtRandom, AMemberJoinsUnderWritersWhileTargetsLosePower) {
  with_members(GetParam(), [](Site& site, Members& members) {
    for (const size_t number : {0, 1, 2}) EXPECT_NEAR(members.share_of(number) * 3, 1, 0.1);
    if (GetParam() % 2 == 0) members.targets[1].attach_tiers("wide", 16 * kMiB);
    SeededRandom& random = site.random;
    BlockModel model(kSpreadBlocks);
    bool has_joined = false;
    TaskGroup users(site.loop);
    for (const uint64_t user : {0, 1}) {
      users.spawn([&, user] {
        Process process(site);
        const auto device = must(process.devices.open("srp://target-2/wide", Access::kWrite));
        site.loop.sleep(1s);
        const auto read = [&](uint64_t first, MutableBytes into) {
          return device->read(BlockAddress(first), into);
        };
        const auto write = [&](uint64_t first, Bytes from) {
          return device->write(BlockAddress(first), from);
        };
        while (!has_joined) {
          const uint64_t first = (user * kSpreadBlocks / 2) + random.below(2048);
          must(random.one_in(2) ? model.write(first, random.any_scale(7), write)
                                : model.check(first, random.any_scale(7), read));
          site.loop.sleep(1ms * random.any_scale(7));
        }
        must(device->flush());
      });
    }
    site.loop.sleep(2s);
    users.spawn([&] {
      for (int round = 0; round < 6; ++round) {
        site.loop.sleep(1ms * random.below(3000));
        Target& target = *random.pick(members.targets);
        target.cut_power();
        target.start();
      }
    });
    // The admin runs it again each time that it breaks off.
    while (!members.add(3, {2 * kMiB})) site.loop.sleep(100ms);
    has_joined = true;
    users.join();

    for (const size_t number : {0, 1, 2, 3}) EXPECT_NEAR(members.share_of(number) * 4, 1, 0.1);
    Process process(site);
    const auto device = must(process.devices.open("srp://target-3/wide", Access::kRead));
    for (uint64_t first = 0; first < kSpreadBlocks; first += 256)
      must(model.check(first, 256, [&](uint64_t at, MutableBytes into) {
        return device->read(BlockAddress(at), into);
      }));
  });
}

TEST_P(GroupsAtRandom, AnInitiatorThatIsFencedDuringAJoinCanWriteToNoMember) {
  with_members(GetParam(), [](Site& site, Members& members) {
    Process process(site);
    const auto owner = must(process.devices.open("srp://target/wide", Access::kWrite));
    const auto fenced = must(process.devices.open("srp://target-1/wide", Access::kWrite));
    for (BlockDevice* device : {owner.get(), fenced.get()}) must(register_host(*device));
    must(owner->reservations()->reserve());
    TaskGroup joining(site.loop);
    joining.spawn([&] { must(members.add(3)); });
    site.loop.sleep(1us * site.random.below(150'000));
    must(owner->reservations()->preempt(key_on(*fenced)));
    joining.join();
    const Block block{};
    for (uint64_t at = 0; at < 24 * 64; at += 64) {
      EXPECT_EQ(code_of(fenced->write(BlockAddress(at), block)), EBADE);
      must(owner->write(BlockAddress(at), block));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, GroupsAtRandom, seeds(2), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
