#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

TEST(Leases, WritersOfTheirOwnPartsStopTroublingEachOther) {
  Cluster::run({.member_bytes = 128 * kMiB}, [](Cluster& cluster) {
    constexpr uint64_t kPartBytes = 24 * kMiB;
    constexpr uint64_t kPieceBytes = 64 * kKiB;
    must(cluster.add_client().make("file"));
    std::vector<std::pair<Client*, char>> writers;
    for (const char letter : {'a', 'b', 'c'}) writers.emplace_back(&cluster.add_client(), letter);
    must(for_each_at_once(cluster.loop, writers, [&](const auto& writer) -> Status {
      const auto file = TRY(writer.first->open("file"));
      std::set<uint64_t> grants;
      for (uint64_t at = 0; at < kPartBytes; at += kPieceBytes) {
        TRY(write(*file, ((writer.second - 'a') * kPartBytes) + at,
                  std::string(kPieceBytes, writer.second), client::OpenFile::Reach::kDevice));
        grants.insert(file->inode().serial);
      }
      EXPECT_LE(grants.size(), 4);
      return {};
    }));
    const std::string bytes = must(cluster.add_client().read_all("file"));
    EXPECT_TRUE(bytes == std::string(kPartBytes, 'a') + std::string(kPartBytes, 'b') +
                             std::string(kPartBytes, 'c'));
  });
}

TEST(Leases, AStatMergesAllWritersAndStopsNone) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& reader = cluster.add_client();
    must(reader.make("file"));
    const auto low = must(cluster.add_client().open("file"));
    const auto high = must(cluster.add_client().open("file"));
    for (int round = 0; round < 2; ++round) {
      must(write(*high, 9 * kMiB, "high"));
      must(write(*low, 0, "low"));
    }
    must(write(*high, 9 * kMiB, "higher"));
    cluster.loop.sleep(1ms);
    const Timestamp before = cluster.loop.wall_time();
    must(write(*low, 0, "last"));

    const Attributes merged = must(reader.stat("file"));
    EXPECT_EQ(merged.size, (9 * kMiB) + 6);
    EXPECT_EQ(merged.blocks, 2);
    EXPECT_GE(merged.modified, before);
    EXPECT_TRUE(low->inode().data->has_changes());
    EXPECT_TRUE(high->inode().data->has_changes());
  });
}

TEST(Leases, GrowingPastAnotherClientsTruncationShowsZeros) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& cutter = cluster.add_client();
    must(cutter.store("file", std::string(kBlockBytes, 'x'), true));
    must(cutter->properties.resize(*must(cutter.find("file")), 10));
    must(write(*must(cluster.add_client().open("file")), 5 * kMiB, "far"));
    EXPECT_EQ(must(read(*must(cutter.open("file")), 9, 3)), std::string("x\0\0", 3));
  });
}

TEST(Leases, AReadSetsTheAccessTimeOnlyIfItIsOlderThanTheLastChange) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", "bytes"));
    const auto read_later = [&] {
      cluster.loop.sleep(2s);
      client->access_times.note_read(*must(client.find("file")));
      return cluster.loop.wall_time();
    };
    const Timestamp first = read_later();
    read_later();
    EXPECT_EQ(must(client.stat("file")).accessed, first);
    EXPECT_EQ(must(cluster.add_client().stat("file")).accessed, first);
  });
}

TEST(Leases, AServerThatIsShortOfMemoryTakesThemFromThoseWhoHoldTheMost) {
  Cluster::run({.server = {.lease_bytes = 4000 * mds::Holders::kBytesEach}}, [](Cluster& cluster) {
    Client& modest = cluster.add_client();
    Client& greedy = cluster.add_client();
    for (int index = 0; index < 1500; ++index) must(modest.make(fmt::format("a{}", index)));
    for (int index = 0; index < 3000; ++index) must(greedy.make(fmt::format("b{}", index)));
    cluster.loop.sleep(1s);
    EXPECT_GE(modest->inodes.size(), 1500);
    EXPECT_LE(greedy->inodes.size(), 1500);
  });
}

}  // namespace
}  // namespace sanfs::test
