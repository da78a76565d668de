#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

using testing::HasSubstr;

TEST(Membership, AClientThatDiesGivesBackItsLeasesAndSpace) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& victim = cluster.add_client();
    Client& survivor = cluster.add_client();
    const uint64_t free_blocks = must(cluster.usage()).free_blocks();
    must(victim.store("file", "synced", true));
    must(victim.store("unsynced", cluster.random.text(5 * kMiB)));
    cluster.end_client(victim);
    EXPECT_EQ(must(survivor.read_all("file")), "synced");
    for (const char* path : {"file", "unsynced"}) must(survivor.remove(path));
    EXPECT_TRUE(
        cluster.eventually([&] { return must(cluster.usage()).free_blocks() == free_blocks; }));
  });
}

TEST(Membership, ASecondServerIsRefused) {
  Cluster::run({}, [](Cluster& cluster) {
    cluster.start_server();
    Process second(cluster);
    auto device = must(second.port.open("meta", Access::kWrite));
    EXPECT_EQ(code_of(mds::Filesystem::open(second.world, std::move(device), {})), EBUSY);
  });
}

TEST(Membership, AMissingAgIsServedAroundAndRebuiltWhenItReturns) {
  Cluster::run({}, [](Cluster& cluster) {
    const std::string bytes = cluster.random.text(6 * kMiB);
    for (const char* path : {"kept", "removed"}) must(cluster.add_client().store(path, bytes));
    cluster.stop();

    auto missing = cluster.disks.extract("ag1-1");
    Client& client = cluster.add_client();
    EXPECT_THAT(message_of(client.read_all("kept")), HasSubstr("cannot reach AG 1"));
    must(client.remove("removed"));
    must(client.store("new", bytes));
    cluster.stop();

    cluster.disks.insert(std::move(missing));
    for (const char* path : {"kept", "new"}) {
      EXPECT_TRUE(must(cluster.add_client().read_all(path)) == bytes);
    }
    cluster.stop();
    EXPECT_THAT(cluster.check().notes, testing::IsEmpty());
  });
}

TEST(Membership, AnAgWithADamagedTreeGoesOfflineAndIsRebuilt) {
  Cluster::run({.ags = 2}, [](Cluster& cluster) {
    constexpr uint64_t kRootByLength = 261;
    cluster.disks.at("ag0-0").write(kRootByLength, ByteVector(kBlockBytes));
    Client& client = cluster.add_client();
    const std::string bytes = cluster.random.text(4 * kMiB);
    EXPECT_TRUE(cluster.eventually([&] { return client.store("file", bytes).has_value(); }));
    cluster.stop();
    EXPECT_TRUE(must(cluster.add_client().read_all("file")) == bytes);
  });
}

TEST(Membership, ACopyOfADeviceIsNeverTakenForIt) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    must(cluster.add_client().store("file", "before"));
    cluster.stop();
    cluster.disks.emplace("a-copy", cluster.disks.at("ag0-0"));
    EXPECT_THAT(must(cluster.open())->ags().all().begin()->second->problem(),
                HasSubstr("are copies"));
    cluster.stop();

    auto copy = cluster.disks.extract("a-copy");
    must(cluster.add_client().store("file", "behind"));
    cluster.stop();
    cluster.disks.insert(std::move(copy));
    EXPECT_EQ(must(cluster.add_client().read_all("file")), "behind");
  });
}

TEST(Membership, ADeadClientWhoseRecordsAreDamagedHoldsUpNoOne) {
  Cluster::run({}, [](Cluster& cluster) {
    must(cluster.add_client().store("file", "bytes", true));
    const BlockAddress roots = cluster.store().geometry().tree_roots;
    cluster.crash();
    cluster.bury();
    must(cluster.open());
    cluster.stop();
    cluster.disks.at("meta").write(roots.value + raw(MetadataTree::kWriters),
                                   ByteVector(kBlockBytes));
    EXPECT_EQ(must(cluster.add_client().read_all("file")), "bytes");
    cluster.damaged_on_purpose = true;
  });
}

TEST(Membership, APeerWithTheKeyIsDroppedForAHugeMessageOrForHalfOfOne) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (const size_t length : {16, 7}) {
      const auto stream = must(cluster.network.dial(0, cluster.network.new_fate()));
      must(stream->write(ByteVector(length, std::byte{0x7f})));
      must(client.store("file", "meanwhile", true));
      ByteVector answer(1);
      EXPECT_EQ(code_of(stream->read(answer)), ECONNRESET);
    }
  });
}

TEST(Membership, AClientWithAnUnknownFeatureIsRefused) {
  Cluster::run({}, [](Cluster& cluster) {
    cluster.start_server();
    wire::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    hello.set_features(uint64_t{1} << 40);
    EXPECT_THAT(
        message_of(cluster.ask(hello)),
        testing::HasSubstr("the client uses features (0x10000000000) that need a later release"));
  });
}

TEST(Membership, AServerWithAnUnknownFeatureIsRefused) {
  Cluster::run({}, [](Cluster& cluster) {
    const auto listener = cluster.network.listen(0, cluster.network.new_fate());
    TaskGroup serving(cluster.loop);
    serving.spawn([&] {
      Channel channel(cluster.loop, must(listener->accept()));
      wire::Hello::Reply welcome;
      welcome.set_features(uint64_t{1} << 40);
      channel.send(MessageKind::kReply, must(channel.receive()).call, welcome);
      while (channel.receive()) continue;
    });
    Client client(cluster, 0);
    EXPECT_THAT(message_of(client.connect({cluster.dialers(cluster.network.new_fate()).front()})),
                testing::HasSubstr("the server uses features"));
  });
}

}  // namespace
}  // namespace sanfs::test
