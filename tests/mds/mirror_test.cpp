#include <gmock/gmock.h>

#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

TEST(MetadataMirror, EitherHalfCanGoAndIsNeverUsedAgainByItself) {
  for (const auto& [lost, kept] : {std::pair("meta", "mirror"), std::pair("mirror", "meta")}) {
    for (const bool is_idle : {false, true}) {
      Cluster::run({.has_mirror = true}, [&](Cluster& cluster) {
        must(cluster.add_client().store("before", "old", true));
        if (is_idle) cluster.stop();
        cluster.disks.at(lost).broken = true;
        cluster.meta = kept;
        must(cluster.add_client().store("after", "new", true));
        cluster.crash();
        cluster.bury();
        cluster.cut_power();

        cluster.meta = lost;
        cluster.disks.at(lost).broken = false;
        cluster.disks.at(kept).broken = true;
        EXPECT_THAT(message_of(cluster.open()), testing::HasSubstr("is stale"));
        cluster.bury();
        cluster.disks.at(kept).broken = false;
        EXPECT_EQ(must(cluster.add_client().read_all("after")), "new");
      });
    }
  }
}

TEST(MetadataMirror, CanBeAddedOnlineAndThenBeTheOnlyHalf) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    int files = 0;
    const auto keep_busy = [&](uint64_t /*done*/, uint64_t /*total*/) {
      return client.store(std::to_string(files++), "text", true);
    };
    must(cluster.rebuild(cluster.spare_for(kMetadataDevice, 1, "spare"), {0, keep_busy}));
    cluster.stop();
    cluster.disks.at("meta").broken = true;
    cluster.meta = "spare";
    EXPECT_EQ(must(cluster.add_client().list("")).size(), files);
  });
}

TEST(MetadataMirror, ARebuiltHalfKeepsNoKeyThatWasRegisteredBefore) {
  Cluster::run({.has_reservations = true}, [](Cluster& cluster) {
    constexpr uint64_t kFencedKey = 99;
    cluster.start_server();
    const wire::BeginRebuild request = cluster.spare_for(kMetadataDevice, 1, "spare");
    Disk& spare = cluster.disks.at("spare");
    spare.keys.insert(kFencedKey);
    must(cluster.rebuild(request));
    EXPECT_TRUE(spare.is_reserved);
    EXPECT_FALSE(spare.keys.contains(kFencedKey));
  });
}

TEST(MetadataMirror, ABlockThatIsDamagedOnOneHalfIsReadFromTheOther) {
  Cluster::run({.has_mirror = true}, [](Cluster& cluster) {
    must(cluster.add_client().store("file", "text"));
    const uint64_t root = cluster.store().geometry().tree_roots.get().value;
    cluster.stop();
    cluster.disks.at("meta").write(root, text_bytes(cluster.random.text(kBlockBytes)));
    EXPECT_EQ(must(cluster.add_client().read_all("file")), "text");
  });
}

TEST(MetadataDevice, GrowsWhenItIsFull) {
  Cluster::run({.metadata_bytes = 16 * kMiB}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    const auto fill = [&](int first) {
      const std::string target(4000, 't');
      while (client->names.create(client->root(), std::to_string(first),
                                  {.mode = S_IFLNK, .target = target}))
        ++first;
      return first;
    };
    const int links = fill(0);
    cluster.disks.at("meta").block_count += 4 * kMiB / kBlockBytes;
    EXPECT_EQ(must(cluster.ask(wire::GrowMetadata())).new_blocks() * kBlockBytes, 20 * kMiB);
    EXPECT_GT(fill(links), links + 300);
    cluster.crash();
    cluster.bury();
  });
}

TEST(MetadataMirror, AHalfAndAMemberCanFallSilentTogether) {
  Cluster::run({.ags = 1, .joining = Joining::kRaid1, .members = 2, .has_mirror = true},
               [](Cluster& cluster) {
                 Client& client = cluster.add_client();
                 const Instant began = cluster.loop.now();
                 cluster.disks.at("meta").away_until = cluster.disks.at("ag0-0").away_until =
                     began + 600s;
                 must(client.store("file", std::string(100'000, 'x'), true));
                 EXPECT_LT(cluster.loop.now() - began, 20s);
                 cluster.disks.at("meta").away_until = cluster.disks.at("ag0-0").away_until = {};
               });
}

}  // namespace
}  // namespace sanfs::test
