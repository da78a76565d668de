#include <gmock/gmock.h>

#include "common/protocol/convert.h"
#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

Cluster::Shape two_copies() { return {.members = 1, .replicas = 2}; }

std::vector<std::string> hurt_files(Cluster& cluster) {
  wire::FindFiles search;
  search.set_wants_paths(true);
  std::vector<std::string> paths;
  for (const auto& file : must(cluster.ask(search)).files()) {
    if (file.lost_blocks() > 0) paths.push_back(file.path());
  }
  return paths;
}

Result<wire::SetLayout::Reply> set_layout(Cluster& cluster, Client& client, const std::string& path,
                                          uint32_t replicas, std::vector<uint32_t> ags = {}) {
  wire::SetLayout request;
  request.set_inode(raw(must(client.find(path))->number));
  must(client->write_behind.sync_log());
  request.set_replicas(replicas);
  request.set_sets_ags(true);
  request.mutable_ags()->Assign(ags.begin(), ags.end());
  return cluster.ask(request);
}

TEST(Replicas, AnyWholeAgCanGoAndItsCopiesAreMadeAgain) {
  for (const uint32_t lost : {0, 1, 2}) {
    Cluster::run(two_copies(), [&](Cluster& cluster) {
      const std::string text = cluster.random.text((5 * kMiB) + 1);
      Client& client = cluster.add_client();
      must(client.store("before", text, true));
      cluster.disks.at(fmt::format("ag{}-0", lost)).broken = true;
      must(client.store("during", text, true));
      cluster.loop.sleep(1s);
      EXPECT_THAT(hurt_files(cluster), testing::IsEmpty());

      EXPECT_THAT(must(cluster.drain(AgNumber{lost})).casualties, testing::IsEmpty());
      EXPECT_FALSE(must(cluster.scrub()).lacks_copies);
      wire::RemoveAg removal;
      removal.set_ag(lost);
      must(cluster.ask(removal));
      Disk& next = cluster.disks.at(fmt::format("ag{}-0", (lost + 1) % 3));
      next.broken = true;
      for (const char* name : {"before", "during"})
        EXPECT_TRUE(must(client.read_all(name)) == text);
      next.broken = false;
    });
  }
}

TEST(Replicas, AnAgThatFallsSilentIsGivenUp) {
  Cluster::run(two_copies(), [](Cluster& cluster) {
    const std::string text = cluster.random.text(3 * kMiB);
    Client& client = cluster.add_client();
    must(client.store("before", text, true));
    const Instant began = cluster.loop.now();
    cluster.disks.at("ag1-0").away_until = began + 600s;
    EXPECT_TRUE(must(client.read_all("before")) == text);
    must(client.store("after", text, true));
    EXPECT_LT(cluster.loop.now() - began, 40s);
    EXPECT_TRUE(cluster.describe(AgNumber{1}).is_offline);
    cluster.disks.at("ag1-0").away_until = {};
  });
}

TEST(Replicas, AFileThatHasBlocksCanGainReplicasButNotLoseThem) {
  Cluster::run({.members = 1}, [](Cluster& cluster) {
    const std::string text = cluster.random.text(3 * kMiB);
    Client& client = cluster.add_client();
    must(client.store("file", text));
    EXPECT_EQ(code_of(set_layout(cluster, client, "file", 3, {0, 1})), EINVAL);
    EXPECT_TRUE(must(set_layout(cluster, client, "file", 3)).lacks_copies());
    EXPECT_EQ(code_of(set_layout(cluster, client, "file", 2)), ENOTEMPTY);
    must(cluster.scrub());
    EXPECT_FALSE(must(cluster.ask(wire::GetStatus())).lacks_copies());
    cluster.disks.at("ag0-0").broken = cluster.disks.at("ag2-0").broken = true;
    EXPECT_TRUE(must(client.read_all("file")) == text);
    cluster.disks.at("ag0-0").broken = cluster.disks.at("ag2-0").broken = false;
  });
}

TEST(Layouts, AreInheritedAndOnlyFilesOnALostAgAreHurt) {
  Cluster::run({.members = 1}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (const uint32_t ag : {0, 1}) {
      must(client.make(std::to_string(ag), S_IFDIR | 0755));
      must(set_layout(cluster, client, std::to_string(ag), 1, {ag}));
      must(client.make(fmt::format("{}/below", ag), S_IFDIR | 0755));
      must(client.store(fmt::format("{}/below/file", ag), std::string(3 * kMiB, 'x'), true));
    }
    cluster.disks.at("ag0-0").broken = true;
    cluster.loop.sleep(1s);
    EXPECT_THAT(hurt_files(cluster), testing::ElementsAre("/0/below/file"));
    EXPECT_EQ(must(client.read_all("1/below/file")).size(), 3 * kMiB);

    EXPECT_THAT(must(cluster.drain({})).casualties, testing::SizeIs(1));
    EXPECT_EQ(code_of(cluster.ask(wire::RemoveAg())), ENOTEMPTY);
    EXPECT_EQ(code_of(client.read_all("0/below/file")), EIO);
    must(client.remove("0/below/file"));
    must(cluster.ask(wire::RemoveAg()));
  });
}

TEST(Drain, KeepsReplicasAndMovesWhatIsOnlySetAside) {
  Cluster::run({.ags = 2, .members = 1, .replicas = 2}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(100'000, 'x')));
    must(must(client.open("file"))
             ->reshape(ByteRange::of(FileOffset(kGiB), 3 * kMiB), {.allocates = true}));
    const uint64_t blocks = must(client.stat("file")).blocks;
    EXPECT_THAT(must(cluster.drain({})).casualties, testing::SizeIs(1));
    cluster.add_ag();
    EXPECT_THAT(must(cluster.drain({})).casualties, testing::IsEmpty());
    must(cluster.ask(wire::RemoveAg()));
    EXPECT_EQ(must(client.stat("file")).blocks, blocks);
  });
}

TEST(Drain, AnOverwriteThatIsSyncedJustAfterItBeginsIsKept) {
  Cluster::run({.ags = 2, .members = 1}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(2 * kMiB, 'a'), true));
    const auto file = must(client.open("file"));
    for (const uint64_t offset : {0UL, kMiB}) must(write(*file, offset, "new"));
    wire::SetDraining request;
    request.set_is_draining(true);
    must(cluster.ask(request));
    cluster.loop.sleep(50ms);
    must(file->sync());
    EXPECT_THAT(must(cluster.add_client().read_all("file")),
                testing::ResultOf(
                    [](const std::string& text) { return std::ranges::count(text, 'n'); }, 2));
  });
}

}  // namespace
}  // namespace sanfs::test
