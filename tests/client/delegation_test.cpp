#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

constexpr uint32_t kDirectory = S_IFDIR | 0755;

uint64_t count_requests(Client& client) {
  return must(client->path.server.call(wire::GetStatus())).requests();
}

// As the kernel would, it looks first.
Status create_new(Client& client, const std::string& path) {
  EXPECT_EQ(code_of(client.find(path)), ENOENT);
  TRY(client.make(path));
  client->path.loop.sleep(20us);
  return {};
}

TEST(Delegation, ALoneClientMakesRenamesAndRemovesWithFewRequests) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.make("folder", kDirectory));
    for (int index = 0; index < 2000; ++index) {
      const std::string path = fmt::format("folder/{}", index);
      must(create_new(client, "draft"));
      must(client->properties.change(*must(client.find("draft")), {.mode = 0600}));
      must(client.rename("draft", path));
      if (index % 2 == 0) must(client.remove(path));
    }
    EXPECT_LT(count_requests(client), 100);
    Client& other = cluster.add_client();
    EXPECT_EQ(must(other.list("folder")).size(), 1000);
    EXPECT_EQ(must(other.stat("folder/1999")).mode, S_IFREG | 0600);
    EXPECT_EQ(must(other.stat("folder")).modified, must(client.stat("folder")).modified);
  });
}

TEST(Delegation, ARequestThatWouldFailOnOldStateWaitsForTheLog) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& maker = cluster.add_client();
    Client& remover = cluster.add_client();
    for (int index = 0; index < 20; ++index) {
      must(create_new(maker, "warm" + std::to_string(index)));
      must(create_new(maker, "file"));
      must(remover.remove("file"));
    }
  });
}

TEST(Delegation, AFileCanBeMadeRemovedAndChangedInOneBatch) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (int index = 0; index < 100; ++index) {
      const auto file = must(client.make("file"));
      must(client.remove("file"));
      must(client->properties.change(*file, {.mode = 0600}));
    }
    must(client->write_behind.sync_all());
  });
}

TEST(Delegation, AListingEndsThoughOthersKeepAddingToItsDirectory) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& lister = cluster.add_client();
    bool listed = false;
    TaskGroup making(cluster.loop);
    for (const char* name : {"a", "b", "c"}) {
      making.spawn([&, name, &client = cluster.add_client()] {
        for (int round = 0; !listed; ++round) {
          ASSERT_LT(round, 100'000);
          must(create_new(client, name));
          must(client.remove(name));
        }
      });
    }
    for (int round = 0; round < 10; ++round) must(lister.list(""));
    listed = true;
  });
}

TEST(Delegation, ClientsTakeTurnsInADirectoryAndNeverMakeOneNameTwice) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr int kNames = 3000;
    const std::array clients{&cluster.add_client(), &cluster.add_client(), &cluster.add_client()};
    int made = 0;
    must(for_each_at_once(cluster.loop, clients, [&](Client* client) -> Status {
      for (int index = 0; index < kNames; ++index) {
        const auto outcome = client->make(std::to_string(cluster.random.below(4 * kNames)));
        EXPECT_THAT(code_of(outcome), testing::AnyOf(0, EEXIST));
        made += outcome ? 1 : 0;
        cluster.loop.sleep(20us);
      }
      return {};
    }));
    EXPECT_EQ(must(cluster.add_client().list("")).size(), made);
  });
}

TEST(Delegation, AnotherClientsFilesAreLookedUpAndRemovedInBulk) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr int kNames = 3000;
    Client& maker = cluster.add_client();
    Client& other = cluster.add_client();
    for (int index = 0; index < kNames; ++index) must(create_new(maker, std::to_string(index)));
    for (int index = 0; index < kNames; ++index) must(other.stat(std::to_string(index)));
    for (int index = 0; index < kNames; ++index) must(maker.remove(std::to_string(index)));
    EXPECT_LT(count_requests(maker), kNames / 10);
    EXPECT_THAT(must(other.list("")), testing::IsEmpty());
  });
}

TEST(Delegation, ClientsThatRemoveSideBySideInTheOrderOfMakingSeldomAsk) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr int kNames = 2000;
    const std::array clients{&cluster.add_client(), &cluster.add_client()};
    const auto on_each_name = [&](size_t shift, auto step) {
      must(for_each_at_once(cluster.loop, clients, [&](Client* const& client) -> Status {
        for (int index = 0; index < kNames; ++index) {
          TRY(step(*client, fmt::format("{}-{}", (&client - clients.data() + shift) % 2, index)));
          cluster.loop.sleep(20us);
        }
        return {};
      }));
    };
    on_each_name(0, create_new);
    const uint64_t requests = count_requests(*clients[0]);
    on_each_name(1, std::mem_fn(&Client::stat));
    on_each_name(0, [](Client& client, const std::string& name) -> Status {
      TRY(client.find(name));  // As the kernel would.
      return client.remove(name);
    });
    EXPECT_LT(count_requests(*clients[0]) - requests, kNames / 4);
    EXPECT_THAT(must(clients[0]->list("")), testing::IsEmpty());
  });
}

TEST(Delegation, ASmallCacheStillKnowsWhichNamesAreTaken) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    client->inodes.capacity = 10;
    for (int index = 0; index < 500; ++index) must(create_new(client, std::to_string(index)));
    EXPECT_TRUE(
        cluster.eventually([&] { return client->inodes.find({kRootInode, "0"}) == nullptr; }));
    const uint64_t requests = count_requests(client);
    must(create_new(client, "new"));
    EXPECT_EQ(count_requests(client), requests + 1);
    EXPECT_EQ(code_of(client.make("0")), EEXIST);
  });
}

}  // namespace
}  // namespace sanfs::test
