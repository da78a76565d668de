#include <ranges>

#include "common/net/stream_link.h"
#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

using Figures = wire::PoolMember::Figures;

std::vector<Client*> add_members(Cluster& cluster, size_t count, uint64_t lent_bytes = 16 * kMiB) {
  std::vector<Client*> members;
  while (members.size() < count)
    members.emplace_back(&cluster.add_client())->join_pool(cluster, {lent_bytes});
  return members;
}

uint64_t total(Cluster& cluster, uint64_t (Figures::*figure)() const) {
  const auto pool = must(cluster.ask(wire::GetPool()));
  uint64_t sum = 0;
  for (const auto& member : pool.members()) sum += (member.report().figures().*figure)();
  return sum;
}

uint64_t device_bytes(Cluster& cluster) { return total(cluster, &Figures::device_bytes); }

// Written by a client that is not in the pool.
std::string store_random(Cluster& cluster, const std::string& path, size_t size) {
  std::string data = cluster.random.text(size);
  must(cluster.add_client().store(path, data, true));
  return data;
}

void expect_all_read(Cluster& cluster, const std::vector<Client*>& readers,
                     const std::string& data) {
  must(for_each_at_once(cluster.loop, readers, [&](Client* reader) -> Status {
    EXPECT_TRUE(TRY(reader->read_all("file")) == data);
    return {};
  }));
}

TEST(Pool, ClientsThatMissTogetherReadTheDeviceOnce) {
  Cluster::run({}, [](Cluster& cluster) {
    const std::string data = store_random(cluster, "file", (5 * kMiB) + 12345);
    expect_all_read(cluster, add_members(cluster, 6), data);
    EXPECT_EQ(device_bytes(cluster), data.size());
    EXPECT_EQ(total(cluster, &Figures::master_bytes), data.size());
  });
}

TEST(Pool, AWriterSendsItsChangesToTheMastersAndNothingIsReadAgain) {
  Cluster::run({}, [](Cluster& cluster) {
    std::string data = store_random(cluster, "file", 3 * kMiB);
    const auto members = add_members(cluster, 3);
    expect_all_read(cluster, {members[0]}, data);
    expect_all_read(cluster, members, data);
    for (Client* writer : members) {
      const std::string news = cluster.random.text(5000);
      must(write(*must(writer->open("file")), kMiB - 1000, news));
      data.replace(kMiB - 1000, news.size(), news);
      expect_all_read(cluster,
                      std::views::filter(members, [&](Client* it) { return it != writer; }) |
                          std::ranges::to<std::vector>(),
                      data);
    }
    EXPECT_EQ(total(cluster, &Figures::patched_bytes), 3 * 5000);
    EXPECT_EQ(device_bytes(cluster), data.size());
  });
}

TEST(Pool, AWriterThatIsNoMemberOrDiesOutdatesTheCopies) {
  Cluster::run({}, [](Cluster& cluster) {
    std::string data = store_random(cluster, "file", 2 * kMiB);
    const auto members = add_members(cluster, 2);
    for (Client* writer : {&cluster.add_client(), add_members(cluster, 1).front()}) {
      expect_all_read(cluster, members, data);
      const std::string news = cluster.random.text(100);
      must(writer->store("file", news, true));
      cluster.end_client(*writer);
      data.replace(0, news.size(), news);
      expect_all_read(cluster, members, data);
    }
  });
}

TEST(Pool, TruncationHolesAndTheReuseOfSpaceShowNoOldBytes) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    const auto members = add_members(cluster, 2);
    for (Client* changer : {members[0], &cluster.add_client()}) {
      std::string data = cluster.random.text(3 * kMiB);
      must(changer->store("file", data));
      expect_all_read(cluster, members, data);
      {
        const auto file = must(changer->open("file"));
        for (const uint64_t size : {(2 * kMiB) + 5, 3 * kMiB}) {
          must((*changer)->properties.resize(file->inode(), size));
          data.resize(size);
        }
        expect_all_read(cluster, members, data);
        must(file->reshape(ByteRange::of(FileOffset(64 * kKiB), 64 * kKiB), {.punches = true}));
        data.replace(64 * kKiB, 64 * kKiB, 64 * kKiB, '\0');
        expect_all_read(cluster, members, data);
      }
      must(changer->remove("file"));
      cluster.loop.sleep(30s);
    }
  });
}

TEST(Pool, MastersThatOutgrowOneClientMoveToTheOthers) {
  Cluster::run({}, [](Cluster& cluster) {
    const std::string data = store_random(cluster, "file", 24 * kMiB);
    const auto members = add_members(cluster, 4, 8 * kMiB);
    expect_all_read(cluster, {members[0]}, data);
    EXPECT_TRUE(
        cluster.eventually([&] { return total(cluster, &Figures::moved_bytes) == 17 * kMiB; }));
    expect_all_read(cluster, {members[0]}, data);  // It follows its own forwarding addresses.
    expect_all_read(cluster, members, data);
    EXPECT_EQ(device_bytes(cluster), data.size());
  });
}

TEST(Pool, MoreTinyFilesThanSlotsPushOutOneMasterEach) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr int kFiles = 500;
    Client& writer = cluster.add_client();
    for (int file = 0; file < kFiles; ++file)
      must(writer.store(std::to_string(file), std::string(2000, 'x')));
    const auto members = add_members(cluster, 2, 2 * kMiB);
    for (int file = 0; file < kFiles; ++file) must(members[0]->read_all(std::to_string(file)));
    const Figures own = members[0]->pool()->describe().figures();
    EXPECT_THAT(own.masters(), testing::AllOf(testing::Gt(kFiles / 2), testing::Lt(kFiles)));
    EXPECT_TRUE(cluster.eventually([&] { return total(cluster, &Figures::masters) == kFiles; }));
  });
}

TEST(Pool, SmallFilesThatAreReadInOrderAreFetchedAheadAndOthersAreNot) {
  for (const int step : {1, 7}) {
    Cluster::run({}, [&](Cluster& cluster) {
      Client& writer = cluster.add_client();
      for (int file = 0; file < 300; ++file)
        must(writer.store(std::to_string(file), std::string(5000, 'x')));
      Client& reader = *add_members(cluster, 1).front();
      must(reader.list(""));
      for (int file = 0; file < 20; ++file)
        must(reader.read_all(std::to_string(10 + (file * step))));
      cluster.loop.sleep(1s);
      EXPECT_EQ(total(cluster, &Figures::masters), step == 1 ? 16 + 1 + 32 : 20);
    });
  }
}

TEST(Pool, AFrozenHolderCostsOneShortWait) {
  Cluster::run({}, [](Cluster& cluster) {
    const std::string data = store_random(cluster, "file", 12 * kMiB);
    const auto members = add_members(cluster, 2);
    expect_all_read(cluster, {members[0]}, data);
    must(read(*must(members[1]->open("file")), 0, 100));
    cluster.loop.sleep(100ms);
    members[0]->fate().freeze(true);
    const Instant began = cluster.loop.now();
    expect_all_read(cluster, {members[1]}, data);
    EXPECT_LT(cluster.loop.now() - began, 3 * client::Peer::kPatience);  // Once for each line.
    members[0]->fate().freeze(false);
  });
}

TEST(Pool, AClaimDoesNotOutlastAClientThatHangs) {
  Cluster::run({}, [](Cluster& cluster) {
    const std::string data = store_random(cluster, "file", kMiB);
    const auto members = add_members(cluster, 2);
    const auto file = must(members[0]->open("file"));
    wire::Locate request;
    request.set_inode(raw(file->inode().number));
    request.set_length(kMiB);
    request.set_claims(true);
    ASSERT_TRUE(must((*members[0])->path.server.call(request)).is_claimed());
    const Instant began = cluster.loop.now();
    expect_all_read(cluster, {members[1]}, data);
    EXPECT_THAT(cluster.loop.now() - began, testing::AllOf(testing::Gt(4s), testing::Lt(6s)));
  });
}

TEST(Pool, ARestartedServerForgetsTheMastersAndLearnsNewOnes) {
  Cluster::run({}, [](Cluster& cluster) {
    std::string data = store_random(cluster, "file", 2 * kMiB);
    const auto members = add_members(cluster, 3);
    expect_all_read(cluster, members, data);
    std::ignore = cluster.end_server();
    cluster.start_server();
    must(members[0]->store("file", "news"));
    expect_all_read(cluster, {members[1], members[2]}, data.replace(0, 4, "news"));
    const uint64_t before = device_bytes(cluster);
    expect_all_read(cluster, add_members(cluster, 1), data);
    EXPECT_EQ(device_bytes(cluster), before);
  });
}

TEST(Pool, TheManagerKeepsToItsMemory) {
  Cluster::Shape shape;
  shape.server.pool_bytes = 400;
  Cluster::run(shape, [](Cluster& cluster) {
    const std::string data = store_random(cluster, "file", 10 * kMiB);
    expect_all_read(cluster, add_members(cluster, 2), data);
    EXPECT_EQ(must(cluster.ask(wire::GetPool())).known_masters(), 4);
  });
}

TEST(Pool, ALinkWithoutATicketGetsNoRegion) {
  Cluster::run({}, [](Cluster& cluster) {
    PoolMember& member = add_members(cluster, 1).front()->pool();
    const auto link = link_over(
        cluster.loop, must(cluster.network.dial(member.address() + 1, cluster.network.new_fate())));
    must(link->send(packed_bytes(client::PoolGreeting{MemberId{member->describe().id()}}), {}));
    EXPECT_FALSE(link->receive());
  });
}

// Takes a second to drop pages.
struct SlowCache final : client::UpperCache {
  explicit SlowCache(Loop& simulated) : loop(simulated) {}
  void drop_data(const client::Inode& /*file*/, Portion taken) override {
    if (!taken.writing) return;
    loop.sleep(1s);
    ++drops;
  }
  void drop_metadata(const client::Inode& /*inode*/, Lease /*keep*/) override {}
  void write_back_all() override {}
  void shed(size_t /*keep*/) override {}
  void distrust_all() override {}
  void catch_up() override {}

  Loop& loop;
  int drops = 0;
};

TEST(Pool, AWriteGoesAheadOfAnInvalidationOnlyIfBothSidesAreWeak) {
  for (const int choice : {0, 1, 2, 3}) {
    Cluster::run({}, [&](Cluster& cluster) {
      std::string data = store_random(cluster, "file", kMiB);
      Client& reader = cluster.add_client();
      Client& writer = cluster.add_client();
      reader.join_pool(cluster, {.lent_bytes = 4 * kMiB, .is_weak = (choice & 1) != 0});
      writer.join_pool(cluster, {.lent_bytes = 4 * kMiB, .is_weak = (choice & 2) != 0});
      expect_all_read(cluster, {&reader}, data);
      SlowCache cache(cluster.loop);
      reader->leases.set_upper_cache(&cache);
      must(writer.store("file", "news"));
      EXPECT_EQ(cache.drops, choice == 3 ? 0 : 1) << choice;
      expect_all_read(cluster, {&reader}, data.replace(0, 4, "news"));
      EXPECT_EQ(cache.drops, 1);
      reader->leases.set_upper_cache(nullptr);
    });
  }
}

// The share of a trace's reads, after the first third, that a true LRU with this much room serves.
double lru_hit_rate(std::span<const size_t> trace, size_t room) {
  std::vector<size_t> recent;
  size_t hits = 0;
  for (const auto& [index, file] : std::views::enumerate(trace)) {
    if (std::erase(recent, file) > 0 && std::cmp_greater_equal(index, trace.size() / 3)) ++hits;
    recent.push_back(file);
    if (recent.size() > room) recent.erase(recent.begin());
  }
  const size_t counted = trace.size() - (trace.size() / 3);
  return static_cast<double>(hits) / static_cast<double>(counted);
}

// The parameter is how many of the four clients do the reading.
class PoolReplacement : public testing::TestWithParam<size_t> {};

TEST_P(PoolReplacement, HitsNearlyAsOftenAsAGlobalLru) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr size_t kFiles = 800;
    constexpr uint64_t kFileBytes = 32 * kKiB;
    constexpr uint64_t kLentBytes = 2 * kMiB;
    Client& writer = cluster.add_client();
    for (size_t file = 0; file < kFiles; ++file)
      must(writer.store(std::to_string(file), std::string(kFileBytes, 'x')));
    must(writer->leave());
    const auto members = add_members(cluster, 4, kLentBytes);

    // About as Zipf has it, and the favourites change half way.
    std::vector<size_t> trace(4500);
    for (size_t step = 0; step < trace.size(); ++step)
      trace[step] = (cluster.random.below(cluster.random.any_scale(12)) +
                     (step > trace.size() / 2 ? kFiles / 2 : 0)) %
                    kFiles;
    uint64_t cold_bytes = 0;
    for (size_t step = 0; step < trace.size(); ++step) {
      if (step == trace.size() / 3) cold_bytes = device_bytes(cluster);
      must(members[cluster.random.below(GetParam())]->read_all(std::to_string(trace[step])));
    }
    const auto misses = static_cast<double>(device_bytes(cluster) - cold_bytes) / kFileBytes;
    const size_t counted = trace.size() - (trace.size() / 3);
    const double hit_rate = 1 - (misses / static_cast<double>(counted));
    const double ideal = lru_hit_rate(trace, members.size() * kLentBytes / kFileBytes);
    EXPECT_GT(hit_rate, 0.9 * ideal);
    EXPECT_LT(ideal, 0.9);
    RecordProperty("hit_rates", fmt::format("{:.3f} against {:.3f}", hit_rate, ideal));
  });
}

INSTANTIATE_TEST_SUITE_P(Readers, PoolReplacement, testing::Values(1, 4));

}  // namespace
}  // namespace sanfs::test
