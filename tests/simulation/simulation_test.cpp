#include "tests/simulation/jobs.h"

namespace sanfs::test {
namespace {

class Simulation : public testing::TestWithParam<uint64_t> {};

void finish_power_cut(Cluster& cluster, Jobs& jobs) {
  jobs.stop();
  cluster.bury();
  cluster.cut_power();
  ASSERT_THAT(cluster.check().problems, testing::IsEmpty());
  // Sometimes again, in the middle of recovery.
  if (cluster.random.one_in(3)) {
    cluster.start_standby(0, 0);
    cluster.loop.sleep(100ms + 1us * cluster.random.below(200'000));
    cluster.bury();
    cluster.cut_power();
  }
  jobs.check_after_crash(cluster.add_client());
}

TEST_P(Simulation, EveryClientSeesEveryChangeAtOnceAndACleanStopKeepsAll) {
  Cluster::run(hostile_shape(GetParam()), [](Cluster& cluster) {
    Jobs jobs(cluster);
    jobs.start(jobs.add_clients());
    jobs.await_steps(1200);
    jobs.stop();
    cluster.stop();
    cluster.cut_power();
    jobs.check_exactly(cluster.add_client());
  });
}

TEST_P(Simulation, APowerCutKeepsWhatWasSyncedAndShowsNothingThatWasNotWritten) {
  Cluster::run(hostile_shape(GetParam()), [](Cluster& cluster) {
    Jobs jobs(cluster);
    jobs.expect_crash();
    for (int round = 0; round < 6; ++round) {
      jobs.start(jobs.add_clients());
      jobs.await_steps(cluster.random.below(300));
      jobs.expect_failures();
      cluster.crash();
      finish_power_cut(cluster, jobs);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, Simulation, seeds(3), testing::PrintToStringParamName());

class ShortWorkload : public testing::TestWithParam<uint64_t> {};

// The same seed runs again and again, one flush further each time.
TEST_P(ShortWorkload, SurvivesAPowerCutAtEveryFlush) {
  uint64_t fatal = 0;
  for (uint64_t flushes = 0; flushes >= fatal && !HasFailure(); ++fatal) {
    Cluster::run(hostile_shape(GetParam()), [&](Cluster& cluster) {
      Jobs jobs(cluster);
      jobs.expect_crash();
      jobs.start(jobs.add_clients());
      flushes = 0;
      const auto cut = [&] {
        jobs.expect_failures();
        cluster.crash();
      };
      for (auto& [path, disk] : cluster.disks) {
        disk.before_flush = [&] {
          if (flushes++ == fatal) cut();
        };
      }
      jobs.await_steps(60);
      cut();
      for (auto& [path, disk] : cluster.disks) disk.before_flush = nullptr;
      finish_power_cut(cluster, jobs);
    });
  }
  EXPECT_GT(fatal, 5);
}

INSTANTIATE_TEST_SUITE_P(Seeded, ShortWorkload, seeds(2), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
