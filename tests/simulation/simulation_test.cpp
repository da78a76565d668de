#include "tests/simulation/workload.h"

namespace sanfs::test {
namespace {

class Simulation : public testing::TestWithParam<uint64_t> {
 protected:
  // A small cache and a short hash make checkpoints and collisions common.
  static Cluster::Shape shape() {
    return {.seed = GetParam(), .member_bytes = 64 * kMiB, .name_hash_bits = 3, .cache_pages = 32};
  }

  static std::vector<Workload> start_workloads(Cluster& cluster) {
    Workload::make_directories(cluster.add_client());
    std::vector<Workload> workloads;
    for (const char prefix : {'a', 'b', 'c'}) workloads.emplace_back(cluster.random, prefix);
    workloads.emplace_back(cluster.random, 't', 10);  // Its files are mostly tiny.
    return workloads;
  }

  static std::vector<Client*> add_clients(Cluster& cluster) {
    std::vector<Client*> clients(1 + cluster.random.below(3));
    for (Client*& client : clients) client = &cluster.add_client();
    return clients;
  }

  // Now and then long enough for commits in the background, and for idle leases to go back.
  static void pause(Cluster& cluster) {
    if (cluster.random.one_in(20)) cluster.loop.sleep(1ms * cluster.random.any_scale(13));
  }
};

TEST_P(Simulation, EveryClientSeesEveryChangeAtOnceAndACleanStopKeepsAll) {
  Cluster::run(shape(), [](Cluster& cluster) {
    std::vector<Workload> workloads = start_workloads(cluster);
    const std::vector<Client*> clients = add_clients(cluster);
    must(for_each_at_once(cluster.loop, workloads, [&](Workload& workload) -> Status {
      for (int step = 0; step < 300; ++step) {
        TRY(workload.step(clients));
        pause(cluster);
      }
      workload.close_files();
      return {};
    }));
    cluster.stop();
    cluster.cut_power();
    Client& reader = cluster.add_client();
    for (Workload& workload : workloads) workload.check_exactly(reader);
  });
}

TEST_P(Simulation, APowerCutKeepsWhatWasSyncedAndShowsNothingThatWasNotWritten) {
  Cluster::run(shape(), [](Cluster& cluster) {
    std::vector<Workload> workloads = start_workloads(cluster);
    for (int round = 0; round < 6; ++round) {
      const std::vector<Client*> clients = add_clients(cluster);
      uint64_t steps = 0;
      bool crashed = false;
      Condition stepped;
      TaskGroup running(cluster.loop);
      for (Workload& workload : workloads) {
        workload.expects_crash = true;
        running.spawn([&] {
          while (!crashed) {
            const Status done = workload.step(clients);
            EXPECT_TRUE(done || crashed) << message_of(done);
            ++steps;
            stepped.notify_all();
            pause(cluster);
          }
          workload.close_files();
        });
      }
      stepped.wait([&, last = cluster.random.below(300)] { return steps >= last; });
      cluster.loop.sleep(1us * cluster.random.any_scale(14));
      crashed = true;
      cluster.crash();
      running.join();
      cluster.bury();
      cluster.cut_power();
      ASSERT_THAT(cluster.check().problems, testing::IsEmpty());

      // Sometimes again, in the middle of recovery.
      if (cluster.random.one_in(3)) {
        running.spawn([&] { std::ignore = cluster.open(); });
        cluster.loop.sleep(100ms + 1us * cluster.random.below(200'000));
        cluster.crash();
        running.join();
        cluster.bury();
        cluster.cut_power();
      }
      Client& reader = cluster.add_client();
      for (Workload& workload : workloads) workload.check_after_crash(reader);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, Simulation, seeds(12), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
