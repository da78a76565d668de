#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

constexpr uint32_t kDirectory = S_IFDIR | 0755;

TEST(Namespace, CollidingNamesAreAllListedOnceWhileOthersAreRemoved) {
  Cluster::run({.name_hash_bits = 3}, [](Cluster& cluster) {
    Client& maker = cluster.add_client();
    Client& remover = cluster.add_client();
    constexpr int kNames = 900;
    for (int index = 0; index < kNames; ++index) must(maker.make(std::to_string(index)));
    TaskGroup removing(cluster.loop);
    removing.spawn([&] {
      for (int index = 1; index < kNames; index += 2) must(remover.remove(std::to_string(index)));
    });
    const auto listed = must(maker.list(""));
    for (int index = 0; index < kNames; index += 2)
      EXPECT_TRUE(listed.contains(std::to_string(index)));
    removing.join();
    EXPECT_EQ(must(maker.list("")).size(), kNames / 2);
  });
}

TEST(Namespace, BadRequestsGetTheErrorsOfPosix) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (const char* path : {"empty", "full", "full/inner"}) must(client.make(path, kDirectory));
    must(client.make("file"));
    EXPECT_EQ(code_of(client.make("file")), EEXIST);
    EXPECT_EQ(code_of(client.make("file/below")), ENOTDIR);
    EXPECT_EQ(code_of(client.make(std::string(256, 'n'))), ENAMETOOLONG);
    EXPECT_EQ(code_of(client.remove("absent")), ENOENT);
    EXPECT_EQ(code_of(client.remove("empty")), EISDIR);
    EXPECT_EQ(code_of(client.remove("file", true)), ENOTDIR);
    EXPECT_EQ(code_of(client.remove("full", true)), ENOTEMPTY);
    EXPECT_EQ(code_of(client.rename("empty", "full")), ENOTEMPTY);
    EXPECT_EQ(code_of(client.rename("file", "empty")), EISDIR);
    EXPECT_EQ(code_of(client.rename("full", "full/inner/loop")), EINVAL);
    EXPECT_EQ(code_of(client.link("empty", "alias")), EPERM);
  });
}

TEST(Namespace, LinkCountsFollowLinksAndMovedDirectories) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& one = cluster.add_client();
    Client& other = cluster.add_client();
    for (const char* path : {"a", "b", "a/inner"}) must(one.make(path, kDirectory));
    must(one.store("a/file", "shared"));
    must(other.link("a/file", "b/alias"));
    must(other.rename("a/inner", "b/inner"));
    EXPECT_EQ(must(one.stat("a/file")).link_count, 2);
    EXPECT_EQ(must(one.stat("a")).link_count, 2);
    EXPECT_EQ(must(one.stat("b")).link_count, 3);
    must(one.remove("a/file"));
    EXPECT_EQ(must(other.stat("b/alias")).link_count, 1);
    EXPECT_EQ(must(other.read_all("b/alias")), "shared");
  });
}

TEST(Namespace, CrossingRenamesOfTwoClientsMakeNoLoop) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    Cluster::run({.seed = seed, .ags = 0}, [](Cluster& cluster) {
      Client& one = cluster.add_client();
      Client& other = cluster.add_client();
      for (const char* path : {"a", "b"}) must(one.make(path, kDirectory));
      for (const char* path : {"a", "b"}) must(other.find(path));
      int renamed = 0;
      TaskGroup both(cluster.loop);
      both.spawn([&] { renamed += one.rename("a", "b/a") ? 1 : 0; });
      both.spawn([&] { renamed += other.rename("b", "a/b") ? 1 : 0; });
      both.join();
      EXPECT_EQ(renamed, 1);
    });
  }
}

TEST(Namespace, TheLongestLinkTargetSurvivesARestart) {
  Cluster::run({}, [](Cluster& cluster) {
    const std::string target = cluster.random.text(kLongestTargetBytes);
    Client& maker = cluster.add_client();
    must(maker->names.create(maker->root(), "link", {.mode = S_IFLNK | 0777, .target = target}));
    cluster.stop();
    Client& reader = cluster.add_client();
    EXPECT_EQ(must(reader->names.read_link(*must(reader.find("link")))), target);
    must(reader.remove("link"));
  });
}

TEST(Namespace, AnExchangeSwapsKindsAndMakesNoLoop) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& one = cluster.add_client();
    Client& other = cluster.add_client();
    for (const char* path : {"a", "b", "a/inner"}) must(one.make(path, kDirectory));
    must(one.store("b/file", "bytes"));
    must(one.link("b/file", "alias"));
    EXPECT_EQ(code_of(other.rename("a/inner", "a", wire::Rename::EXCHANGE)), EINVAL);
    EXPECT_EQ(code_of(other.rename("a/inner", "none", wire::Rename::EXCHANGE)), ENOENT);
    must(other.rename("a/inner", "b/file", wire::Rename::EXCHANGE));
    EXPECT_EQ(must(one.read_all("a/inner")), "bytes");
    EXPECT_TRUE(must(one.stat("b/file")).is_directory());
    EXPECT_EQ(must(one.stat("a")).link_count, 2);
    EXPECT_EQ(must(one.stat("b")).link_count, 3);
  });
}

TEST(Namespace, AFileWithNoNameLivesOnOnlyIfItIsGivenOne) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& maker = cluster.add_client();
    for (const bool links : {false, true}) {
      const auto file = must(maker->names.create(maker->root(), "", {.mode = S_IFREG}));
      client::OpenFile handle(*maker, *file, Access::kWrite);
      must(write(handle, 0, "bytes"));
      if (links) must(maker->names.link(*file, maker->root(), "named"));
    }
    cluster.stop();
    EXPECT_EQ(must(cluster.add_client().read_all("named")), "bytes");
    EXPECT_EQ(must(cluster.usage()).inodes(), 2);
  });
}

TEST(Namespace, ExtendedAttributesFillTheirLimitAndGoWithTheirInode) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& maker = cluster.add_client();
    const std::string value = cluster.random.text(60 * kKiB);
    const auto set = [&](const char* name) {
      return code_of(maker->properties.change_extended(*must(maker.find("file")), {name, value}));
    };
    must(maker.make("file"));
    EXPECT_THAT((std::array{set("user.a"), set("user.b"), set("user.c")}),
                testing::ElementsAre(0, 0, ENOSPC));
    cluster.stop();
    Client& reader = cluster.add_client();
    EXPECT_TRUE(*must(reader->properties.extended(*must(reader.find("file")))) ==
                (ExtendedAttributes{{"user.a", value}, {"user.b", value}}));
    must(reader.remove("file"));
  });
}

TEST(Namespace, AFullMetadataDeviceRefusesNewNamesAndStillRemovesOldOnes) {
  Cluster::run({.ags = 0, .metadata_bytes = 13 * kMiB}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    const auto name = [](int index) { return fmt::format("{:0200}", index); };
    int count = 0;
    while (client.make(name(count))) ++count;
    EXPECT_EQ(code_of(client.make(name(count))), ENOSPC);
    while (count > 0) must(client.remove(name(--count)));
    must(client.make(name(0)));
  });
}

}  // namespace
}  // namespace sanfs::test
