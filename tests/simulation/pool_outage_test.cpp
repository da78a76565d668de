#include "common/io/gate.h"
#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

// Members with little memory read and change a few files, so that masters are always on the move.
// No file is read while it is being changed, so each read has one right answer.
class Crowd {
 public:
  static constexpr size_t kFiles = 6;
  static constexpr size_t kMembers = 4;

  explicit Crowd(Cluster& cluster)
      : cluster_(cluster), random_(cluster.random), working_(cluster.loop) {
    Client& maker = cluster.add_client();
    for (size_t index = 0; index < kFiles; ++index)
      must(maker.store(std::to_string(index),
                       files_.at(index).data = random_.text((2 * kMiB) + random_.below(kMiB)),
                       true));
    for (size_t index = 0; index < kMembers; ++index) start(index);
  }

  void strike() {
    cluster_.loop.sleep(1us * random_.any_scale(19));
    const size_t index = random_.below(kMembers);
    Client& victim = *members_.at(index);
    const uint64_t choice = random_.below(8);
    if (choice < 2) return replace(index);
    if (choice < 3) return cluster_.network.cut_any();
    if (choice < 4) {
      std::ignore = cluster_.end_server();
      return cluster_.start_server();
    }
    const bool is_whole = choice < 7;
    victim.rdma_fate().isolate(true);
    random_.one_in(2) ? victim.fate().freeze(is_whole) : victim.fate().isolate(is_whole);
    cluster_.loop.sleep(1us * random_.any_scale(22));
    victim.fate().freeze(false);
    victim.fate().isolate(false);
    victim.rdma_fate().isolate(false);
    cluster_.loop.sleep(1s);
  }

  void stop() {
    is_stopping_ = true;
    working_.join();
  }

 private:
  struct File {
    std::string data;
    Gate gate;
  };

  void start(size_t index) {
    Client& member = *(members_.at(index) = &cluster_.add_client());
    member.join_pool(cluster_, {4 * kMiB});
    working_.spawn([this, &member] {
      while (!is_stopping_ && !member.fate().is_dead()) {
        const Status done = step(member);
        EXPECT_TRUE(done || member.fate().is_dead()) << done.error().text();
        cluster_.loop.sleep(1us * random_.any_scale(18));
      }
      if (member.fate().is_dead()) cluster_.end_client(member);
    });
  }

  // What it was writing would be in doubt, so it is spared until that is durable.
  void replace(size_t index) {
    if (writers_.contains(members_.at(index))) return;
    members_.at(index)->crash();
    start(index);
  }

  Status step(Client& member) {
    const size_t index = random_.below(kFiles);
    File& file = files_.at(index);
    const auto opened = TRY(member.open(std::to_string(index)));
    const uint64_t offset = random_.below(file.data.size()) / (random_.one_in(2) ? 1 : kMiB);
    if (random_.one_in(4))
      return file.gate.shut([&] { return change(member, *opened, file.data, offset); });
    return file.gate.pass([&]() -> Status {
      const size_t length = random_.one_in(2) ? 3 * kMiB : random_.any_scale(20);
      EXPECT_TRUE(TRY(read(*opened, offset, length)) ==
                  file.data.substr(std::min(offset, file.data.size()), length));
      return {};
    });
  }

  Status change(Client& member, client::OpenFile& file, std::string& data, uint64_t offset) {
    if (member.fate().is_dead()) return {};
    writers_.insert(&member);
    const absl::Cleanup done = [&] { writers_.erase(&member); };
    if (random_.one_in(8)) {
      data.resize(kMiB + random_.below(2 * kMiB));
      TRY(member->properties.resize(file.inode(), data.size()));
    } else {
      const std::string news = random_.text(random_.any_scale(15));
      data.resize(std::max(data.size(), offset + news.size()));
      data.replace(offset, news.size(), news);
      TRY(write(file, offset, news));
    }
    return file.sync();
  }

  Cluster& cluster_;
  SeededRandom& random_;
  std::array<File, kFiles> files_;
  std::array<Client*, kMembers> members_{};
  std::set<Client*> writers_;
  bool is_stopping_ = false;
  TaskGroup working_;
};

class PoolFaults : public testing::TestWithParam<uint64_t> {};

TEST_P(PoolFaults, NoReadIsWrongOrStaleWhilePeersDieFreezeAndAreCutOff) {
  Cluster::run({.seed = GetParam()}, [](Cluster& cluster) {
    Crowd crowd(cluster);
    for (int round = 0; round < 16; ++round) crowd.strike();
    crowd.stop();
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, PoolFaults, seeds(2), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
