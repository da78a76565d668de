#include <gmock/gmock.h>

#include <bit>

#include "common/protocol/convert.h"
#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

struct Level {
  Joining joining;
  size_t members;
  int tolerance;
};

Cluster::Shape one_ag(Joining joining, size_t members) {
  return {.ags = 1, .member_bytes = 16 * kMiB, .joining = joining, .members = members};
}

Disk& member_disk(Cluster& cluster, size_t member) {
  return cluster.disks.at(fmt::format("ag0-{}", member));
}

// Garbles the first block of data on that member, as a disk that lies would.
void garble(Cluster& cluster, const std::string& disk, const std::string& bytes) {
  for (const uint64_t block : cluster.disks.at(disk).written_blocks()) {
    Block found;
    cluster.disks.at(disk).read(block, found);
    if (!bytes.contains(as_text(found))) continue;
    found[100] = ~found[100];
    return cluster.disks.at(disk).write(block, found);
  }
  ADD_FAILURE() << disk << " has no part of the file";
}

class RaidLevel : public testing::TestWithParam<Level> {};

// Each set of members goes in turn: while all is stopped, and while two clients write.
TEST_P(RaidLevel, SurvivesEachLossThatItShouldAndGivesEioAfterOneMore) {
  const auto [joining, members, tolerance] = GetParam();
  for (unsigned lost = 1; lost < (1U << members) && !HasFailure(); ++lost) {
    if (std::popcount(lost) > tolerance + 1) continue;
    const bool survives = std::popcount(lost) <= tolerance;
    for (const bool is_idle : {true, false}) {
      if (!survives && is_idle != (lost % 2 == 0)) continue;
      SCOPED_TRACE(fmt::format("members {:b} lost, {}", lost, is_idle ? "idle" : "busy"));
      Cluster::run(one_ag(joining, members), [&](Cluster& cluster) {
        const std::array texts{cluster.random.text(kMiB + 5000), cluster.random.text(300'000),
                               cluster.random.text(70'000)};
        const auto lose = [&] {
          for (size_t member = 0; member < members; ++member)
            member_disk(cluster, member).broken = ((lost >> member) & 1) != 0;
        };
        must(cluster.add_client().store("0", texts[0], true));
        if (is_idle) {
          cluster.stop();
          lose();
        }
        const std::array writers{&cluster.add_client(), &cluster.add_client()};
        member_disk(cluster, std::countr_zero(lost)).before_write = lose;
        const Status stored = for_each_at_once(cluster.loop, std::array{1, 2}, [&](int file) {
          return writers.at(file - 1)->store(std::to_string(file), texts.at(file), true);
        });
        member_disk(cluster, std::countr_zero(lost)).before_write = nullptr;
        lose();
        cluster.damaged_on_purpose = !survives;
        if (survives) must(stored);
        cluster.loop.sleep(1s);
        Client& reader = cluster.add_client();
        for (size_t file = 0; file < (survives ? texts.size() : 1); ++file) {
          const auto found = reader.read_all(std::to_string(file));
          EXPECT_EQ(code_of(found), survives ? 0 : EIO);
          EXPECT_TRUE(!found || *found == texts.at(file));
        }
      });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RaidLevel,
                         testing::Values(Level{Joining::kRaid0, 2, 0}, Level{Joining::kRaid1, 2, 1},
                                         Level{Joining::kRaid1, 3, 2}, Level{Joining::kRaid5, 4, 1},
                                         Level{Joining::kRaid5, 5, 1},
                                         Level{Joining::kRaid6, 6, 2}),
                         [](const auto& level) {
                           return fmt::format("{}_of_{}", name_of(level.param.joining).back(),
                                              level.param.members);
                         });

TEST(Geometry, NoTwoRowsShareABlockAndNoRowHasTwoOnOneMember) {
  for (size_t count = 4; count <= kMostMembers; ++count) {
    const Geometry geometry({{},
                             std::vector(count, MemberDescription{.blocks = 4000}),
                             count % 3 == 0 ? Joining::kRaid6 : Joining::kRaid5});
    std::set<std::pair<size_t, BlockAddress>> taken;
    const auto rows = geometry.rows_of(geometry.data_areas().front());
    for (uint64_t row = rows.begin.value; row < rows.end.value; row += 51) {
      std::set<size_t> members;
      for (const auto& [member, block] : geometry.cells_of(row)) {
        ASSERT_TRUE(members.insert(member).second && taken.emplace(member, block).second);
        ASSERT_TRUE(block.value >= kDeviceHeaderBlocks && block.value < 4000);
      }
    }
  }
}

TEST(Raid, AMemberThatComesBackStaleIsNotRead) {
  Cluster::run(one_ag(Joining::kRaid1, 2), [](Cluster& cluster) {
    must(cluster.add_client().store("file", std::string(100'000, 'a'), true));
    cluster.stop();
    member_disk(cluster, 0).broken = true;
    must(cluster.add_client().store("file", std::string(100'000, 'b'), true));
    cluster.stop();
    member_disk(cluster, 0).broken = false;
    EXPECT_TRUE(must(cluster.add_client().read_all("file")) == std::string(100'000, 'b'));
    cluster.stop();
    member_disk(cluster, 1).broken = true;
    EXPECT_EQ(code_of(cluster.add_client().read_all("file")), EIO);
    member_disk(cluster, 1).broken = false;
  });
}

TEST(Raid, AMemberThatHasMissedNoWriteNeedsNoRebuild) {
  Cluster::run(one_ag(Joining::kRaid5, 3), [](Cluster& cluster) {
    const std::string text = cluster.random.text(100'000);
    must(cluster.add_client().store("file", text));
    for (size_t member = 0; member < 3; ++member) {
      cluster.stop();
      member_disk(cluster, member).broken = true;
      EXPECT_TRUE(must(cluster.add_client().read_all("file")) == text);
      member_disk(cluster, member).broken = false;
    }
  });
}

TEST(Raid, AMemberThatHangsGoesStaleButAWholeSetIsWaitedFor) {
  Cluster::run(one_ag(Joining::kRaid5, 3), [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (size_t member = 0; member < 3; ++member)
      member_disk(cluster, member).away_until = cluster.loop.now() + 60s;
    must(client.store("first", std::string(100'000, 'a'), true));
    EXPECT_TRUE(std::ranges::all_of(cluster.describe({}).members, &MemberDescription::is_readable));

    const Instant began = cluster.loop.now();
    member_disk(cluster, 1).away_until = began + 600s;
    must(client.store("second", std::string(100'000, 'b'), true));
    EXPECT_LT(cluster.loop.now() - began, 15s);
    EXPECT_EQ(cluster.describe({}).members[1].state, MemberState::kStale);
  });
}

TEST(Raid, OverwritesAndPaddingLeaveNoSpaceBehind) {
  Cluster::run(one_ag(Joining::kRaid6, 6), [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("small", std::string(5000, 's')));
    must(client.store("large", std::string(kMiB, 'l')));
    for (int count = 0; count < 2000; ++count) {
      must(write(*must(client.open("large")), cluster.random.below(kMiB - 10), "0123456789",
                 client::OpenFile::Reach::kDevice));
    }
    must(client->leave());
    cluster.loop.sleep(1s);
    const auto usage = must(cluster.usage());
    EXPECT_EQ(usage.total_blocks() - usage.free_blocks(), 4 + (kMiB / kBlockBytes));
  });
}

TEST(Rebuild, WritesOnlyWhatIsInUseAndGoesOnWhereItWasStopped) {
  Cluster::run(one_ag(Joining::kRaid5, 5), [](Cluster& cluster) {
    const std::string text = cluster.random.text(32 * kMiB);
    must(cluster.add_client().store("file", text, true));
    const Instant began = cluster.loop.now();
    const auto stop_halfway = [&](uint64_t done, uint64_t total) {
      return done > 0 && 2 * done >= total ? fail(EINTR) : Status();
    };
    EXPECT_EQ(code_of(cluster.rebuild(cluster.spare_for({}, 2, "spare"), {kMiB, stop_halfway})),
              EINTR);
    EXPECT_GE(cluster.loop.now() - began, 8s);
    std::ignore = cluster.end_server();
    cluster.start_server();

    EXPECT_EQ(must(cluster.rebuild(place_of({}, 2))).blocks * kBlockBytes, text.size() / 2);
    EXPECT_EQ(cluster.disks.at("spare").writes_past_header * kBlockBytes, text.size() / 4);
    cluster.stop();
    member_disk(cluster, 0).broken = member_disk(cluster, 2).broken = true;
    EXPECT_TRUE(must(cluster.add_client().read_all("file")) == text);
  });
}

TEST(Scrub, MendsWhatTheOthersOutvoteAndNamesWhatTheyCannot) {
  const std::array<std::pair<Cluster::Shape, bool>, 5> cases{
      {{one_ag(Joining::kRaid6, 4), true},
       {one_ag(Joining::kRaid1, 3), true},
       {one_ag(Joining::kRaid5, 3), false},
       {{.members = 1, .replicas = 3}, true},
       {{.ags = 2, .members = 1, .replicas = 2}, false}}};
  for (const auto& [shape, can_mend] : cases) {
    Cluster::run(shape, [&](Cluster& cluster) {
      const std::string text = cluster.random.text(50'000);
      must(cluster.add_client().store("file", text, true));
      const Timestamp modified = must(cluster.add_client().stat("file")).modified;
      garble(cluster, "ag0-0", text);
      const tools::Outcome outcome = must(cluster.scrub());
      EXPECT_EQ(outcome.mended, can_mend ? 1 : 0);
      ASSERT_EQ(outcome.casualties.size(), can_mend ? 0 : 1);
      if (!can_mend) {
        EXPECT_EQ(outcome.casualties[0].path, "/file");
        return;
      }
      EXPECT_EQ(must(cluster.scrub()).mended, 0);
      EXPECT_TRUE(must(cluster.add_client().read_all("file")) == text);
      EXPECT_EQ(must(cluster.add_client().stat("file")).modified, modified);
    });
  }
}

TEST(Raid, PunchingDoesNotSplitARowThatIsOnlyPromised) {
  Cluster::run(one_ag(Joining::kRaid5, 5), [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.make("file"));
    const auto file = must(client.open("file"));
    must(write(*file, 3 * kBlockBytes, "gone"));
    must(client->properties.resize(file->inode(), 3 * kBlockBytes));
    must(file->reshape(ByteRange::of({}, kBlockBytes), {.punches = true}));
    must(write(*file, kBlockBytes, "kept"));
    must(file->sync());
    EXPECT_EQ(must(read(*file, kBlockBytes, 4)), "kept");
  });
}

TEST(Rebuild, InPlaceShutsOutThoseWhoWereFencedMeanwhile) {
  Cluster::Shape shape = one_ag(Joining::kRaid1, 2);
  shape.has_reservations = true;
  Cluster::run(shape, [](Cluster& cluster) {
    Client& lost = cluster.add_client(7);
    must(lost.store("file", std::string(100'000, 'x'), true));
    lost.fate().freeze(true);
    member_disk(cluster, 1).broken = true;
    EXPECT_TRUE(
        cluster.eventually([&] { return must(cluster.ask(wire::GetStatus())).clients().empty(); }));
    member_disk(cluster, 1).broken = false;
    must(cluster.rebuild(place_of({}, 1)));
    EXPECT_THAT(member_disk(cluster, 1).keys, testing::ElementsAre(1));
    lost.crash();
  });
}

}  // namespace
}  // namespace sanfs::test
