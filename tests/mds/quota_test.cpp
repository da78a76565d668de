#include "common/protocol/convert.h"
#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

constexpr Account kRoot{AccountKind::kUser, 0};

wire::Quota set_quota(Cluster& cluster, const Account& account, Amount limit) {
  wire::SetQuota request;
  to_wire(account, request.mutable_account());
  request.set_blocks(limit.blocks);
  request.set_files(limit.files);
  return must(cluster.ask(request)).quota();
}

Amount used_by(Cluster& cluster, const Account& account) {
  wire::ListQuotas request;
  to_wire(account, request.mutable_account());
  const auto list = must(cluster.ask(request));
  return list.quotas().empty() ? Amount() : from_wire(list.quotas(0).used());
}

Account tree_at(Client& client, const std::string& path) {
  must(client->write_behind.sync_all());
  return {AccountKind::kTree, raw(must(client.find(path))->number)};
}

TEST(Quota, TheWriteThatPassesTheLimitFailsAndRemovingAFileMakesRoom) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    set_quota(cluster, kRoot, {100, kNoLimit});
    must(client.store("first", std::string(60 * kBlockBytes, 'x')));
    must(client.store("second", std::string(40 * kBlockBytes, 'x')));
    EXPECT_EQ(code_of(client.store("third", "x")), EDQUOT);
    must(client.store("second", std::string(40 * kBlockBytes, 'y')));  // That takes no more.
    must(client.remove("first"));
    must(client.store("third", std::string(60 * kBlockBytes, 'x'), true));
    EXPECT_EQ(used_by(cluster, kRoot), (Amount{100, 3}));
  });
}

TEST(Quota, AllocatingAndChangingOwnersAreHeldToIt) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    constexpr Account kGroup{AccountKind::kGroup, 7};
    set_quota(cluster, kGroup, {10, kNoLimit});
    must(client.store("large", std::string(11 * kBlockBytes, 'x')));
    must(client.store("small", std::string(4 * kBlockBytes, 'x')));
    EXPECT_EQ(code_of(client->properties.change(*must(client.find("large")), {.group = 7})),
              EDQUOT);
    const auto small = must(client.open("small"));
    must(client->properties.change(small->inode(), {.group = 7}));
    EXPECT_EQ(code_of(small->reshape(ByteRange::of({}, 11 * kBlockBytes), {.allocates = true})),
              EDQUOT);
    must(small->reshape(ByteRange::of({}, 10 * kBlockBytes), {.allocates = true}));
    EXPECT_EQ(used_by(cluster, kGroup), (Amount{10, 1}));
  });
}

TEST(Quota, PagesThatAreWrittenBackDuringAChangeOfOwnerAreHeldToIt) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    constexpr Account kGroup{AccountKind::kGroup, 7};
    constexpr uint64_t kPages = 400;
    set_quota(cluster, kGroup, {kPages / 2, kNoLimit});
    must(client.make("mapped"));
    const auto file = must(client.open("mapped"));
    must(client->properties.resize(file->inode(), kPages * kBlockBytes));
    const Slice page{Buffer::allocate(kBlockBytes), kBlockBytes};
    std::ranges::fill(page.buffer.first(kBlockBytes), std::byte{1});
    const auto write_back = [&](uint64_t index) {
      return file->write(
          {FileOffset(index * kBlockBytes), page, client::OpenFile::Reach::kMemory, true});
    };
    must(write_back(0));

    TaskGroup changing(cluster.loop);
    changing.spawn([&] { must(client->properties.change(file->inode(), {.group = 7})); });
    cluster.loop.yield();
    uint64_t written = 1;
    while (written < kPages && write_back(written)) ++written;
    changing.join();
    must(file->sync());
    EXPECT_EQ(used_by(cluster, kGroup), (Amount{kPages / 2, 1}));
    EXPECT_EQ(written, kPages / 2);
  });
}

TEST(Quota, ATreeTakesInWhatIsThereAndKeepsNamesFromCrossing) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (const char* path : {"tree", "tree/inner", "tree/own"})
      must(client.make(path, S_IFDIR | 0755));
    for (int file = 0; file < 200; ++file)
      must(client.store(fmt::format("tree/inner/{}", file), std::string(5000, 'x')));
    must(client.make("tree/own/file"));
    must(client.make("outside"));
    const Account tree = tree_at(client, "tree");
    const Account own = tree_at(client, "tree/own");
    set_quota(cluster, own, {kNoLimit, kNoLimit});
    EXPECT_EQ(from_wire(set_quota(cluster, tree, {kNoLimit, 203}).used()), (Amount{400, 202}));
    EXPECT_EQ(used_by(cluster, own), (Amount{0, 2}));

    must(client.make("tree/new"));
    EXPECT_EQ(code_of(client.make("tree/inner/one too many")), EDQUOT);
    EXPECT_EQ(code_of(client.rename("tree/new", "new")), EXDEV);
    EXPECT_EQ(code_of(client.rename("outside", "tree/own/file", wire::Rename::EXCHANGE)), EXDEV);
    EXPECT_EQ(code_of(client.link("outside", "tree/link")), EXDEV);
    must(client.rename("tree/new", "tree/inner/new"));
    must(client.rename("tree/own", "own"));

    wire::SetQuota removal;
    to_wire(tree, removal.mutable_account());
    removal.set_removes(true);
    must(cluster.ask(removal));
    must(client.rename("tree/inner/new", "new"));
    EXPECT_EQ(used_by(cluster, tree), Amount());
  });
}

TEST(Quota, AHolderThatIsAwayForAMomentCausesNoRefusal) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& away = cluster.add_client();
    Client& other = cluster.add_client();
    set_quota(cluster, kRoot, {100, kNoLimit});
    must(away.store("first", std::string(60 * kBlockBytes, 'x'), true));
    const auto second = must(other.make("second"));
    TaskGroup outage(cluster.loop);
    away.fate().isolate(true);
    outage.spawn([&] {
      cluster.loop.sleep(8s);
      away.fate().isolate(false);
    });
    must(other.store("second", std::string(40 * kBlockBytes, 'x'), true));
  });
}

TEST(Quota, AfterARestartNoOneTakesWhatAnAbsentClientWasAllowed) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr Amount kLimit{kNoLimit, 100};
    Client& away = cluster.add_client();
    Client& other = cluster.add_client();
    const auto create = [](Client& client, const client::Pin& directory, int number) {
      return client->names.create(*directory, std::to_string(number), {.mode = S_IFREG | 0644});
    };
    const auto theirs = must(away.make("theirs", S_IFDIR | 0755));
    const auto own = must(other.make("own", S_IFDIR | 0755));
    set_quota(cluster, kRoot, kLimit);
    must(create(away, theirs, 0));
    const auto first = must(create(other, own, 0));
    cluster.loop.sleep(1s);

    away.fate().isolate(true);
    TaskGroup working(cluster.loop);
    working.spawn([&] {
      for (int number = 1; number <= 5; ++number) std::ignore = create(away, theirs, number);
    });
    std::ignore = cluster.end_server();
    cluster.start_server();
    // While the link waits, creates in its directory go to the server.
    working.spawn([&] { must(other->names.link(*first, *own, "link")); });
    working.spawn([&] {
      cluster.loop.sleep(1s);
      for (int number = 1; create(other, own, number);) ++number;
    });
    cluster.loop.sleep(5s);
    away.fate().isolate(false);
    working.join();
    for (Client* client : {&away, &other}) must((*client)->write_behind.sync_all());
    cluster.loop.sleep(5s);
    EXPECT_LE(used_by(cluster, kRoot).files, kLimit.files);
  });
}

TEST(Quota, SpentAllowancesAreRecalledOnlyWhenTheyAreMuchOfWhatIsLeft) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr uint64_t kGiBBlocks = kGiB / kBlockBytes;
    client::Quotas& quotas = cluster.add_client()->path.quotas;
    const auto is_recalled_under = [&](uint64_t limit_blocks) {
      set_quota(cluster, kRoot, {limit_blocks, kNoLimit});
      const uint64_t round = quotas.round();
      for (int piece = 0; piece < 16; ++piece) {
        must(quotas.provide({}, {kGiBBlocks / 4}));
        std::ignore = quotas.try_pay({}, {kGiBBlocks / 4});
      }
      cluster.loop.sleep(1s);
      return quotas.round() != round;
    };
    EXPECT_FALSE(is_recalled_under(1024 * kGiBBlocks));
    EXPECT_TRUE(is_recalled_under(16 * kGiBBlocks));
  });
}

TEST(Quota, LengtheningAFileOnParityPaysForTheRestOfItsRow) {
  Cluster::run({.joining = Joining::kRaid5, .members = 5}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(5000, 'x'), true));
    set_quota(cluster, kRoot, {2, kNoLimit});
    EXPECT_EQ(code_of(client->properties.resize(*must(client.find("file")), kMiB)), EDQUOT);
  });
}

class QuotaRace : public testing::TestWithParam<uint64_t> {};

// Until the quota refuses, or the client dies.
void fill_up(Cluster& cluster, Client& client, const std::string& prefix) {
  for (int file = 0, refusals = 0; refusals < 5 && !client.fate().is_dead(); ++file) {
    const Status stored = client.store(fmt::format("tree/{}{}", prefix, file),
                                       std::string(cluster.random.any_scale(18), 'x'));
    EXPECT_TRUE(stored || client.fate().is_dead() || code_of(stored) == EDQUOT)
        << message_of(stored);
    refusals += stored ? 0 : 1;
    cluster.loop.sleep(1us * cluster.random.any_scale(14));
  }
}

// The check at the end holds the ledger against the inodes.
TEST_P(QuotaRace, ClientsNeverPassItThroughRestartsAndCrashes) {
  Cluster::Shape shape;
  shape.seed = GetParam();
  shape.replicas = 1 + (shape.seed % 2);
  Cluster::run(shape, [](Cluster& cluster) {
    SeededRandom& random = cluster.random;
    const Amount limit{500 + random.below(1000), 20 + random.below(200)};
    must(cluster.add_client().make("tree", S_IFDIR | 0755));
    const Account tree = tree_at(cluster.add_client(), "tree");
    set_quota(cluster, tree, limit);
    set_quota(cluster, kRoot, limit + Amount{0, 1});
    for (int round = 0; round < 3; ++round) {
      TaskGroup working(cluster.loop);
      for (const char* name : {"a", "b", "c"})
        working.spawn([&, &client = cluster.add_client(), name] {
          fill_up(cluster, client, name + std::to_string(round) + "-");
        });
      for (int strike = 0; strike < 3; ++strike) {
        cluster.loop.sleep(1us * random.any_scale(15));
        cluster.network.cut_any();
        if (random.one_in(2)) continue;
        std::ignore = cluster.end_server();
        cluster.start_server();
      }
      if (round < 2) cluster.crash();
      working.join();
      round < 2 ? cluster.bury() : cluster.stop();
      cluster.cut_power();
      cluster.start_server();
      EXPECT_TRUE(limit.covers(used_by(cluster, tree)));
    }
    const Amount left = limit - used_by(cluster, tree);
    EXPECT_TRUE(left.files == 0 || left.blocks < 2 * 256 * kKiB / kBlockBytes) << left.blocks;
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, QuotaRace, seeds(4), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
