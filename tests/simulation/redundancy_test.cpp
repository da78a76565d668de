#include <gmock/gmock.h>

#include "tests/simulation/jobs.h"

namespace sanfs::test {
namespace {

// The seed picks the kind of protection.
Cluster::Shape protected_shape(uint64_t seed) {
  struct Kind {
    Joining joining;
    size_t members;
    size_t ags;
    uint32_t replicas;
  };
  constexpr std::array kKinds{Kind{Joining::kRaid5, 5, 2, 1}, Kind{Joining::kLinear, 1, 4, 2},
                              Kind{Joining::kRaid6, 7, 1, 1}, Kind{Joining::kRaid1, 2, 2, 1},
                              Kind{Joining::kRaid5, 4, 3, 2}, Kind{Joining::kRaid0, 2, 4, 3}};
  const Kind kind = kKinds.at((seed - 1) % kKinds.size());
  Cluster::Shape shape = hostile_shape(seed);
  shape.joining = kind.joining;
  shape.members = kind.members;
  shape.ags = kind.ags;
  shape.replicas = kind.replicas;
  shape.member_bytes = 256 * kMiB;
  shape.has_mirror = true;
  shape.has_reservations = seed % 4 == 0;
  return shape;
}

// Takes one disk at a time from a cluster that can do without it, and then makes it whole again.
class Attrition {
 public:
  Attrition(Cluster& cluster, const Cluster::Shape& shape) : cluster_(cluster), shape_(shape) {}

  void lose_one() {
    SeededRandom& random = cluster_.random;
    const auto status = must(cluster_.ask(wire::GetStatus()));
    ag_ = random.one_in(4) ? kMetadataDevice : AgNumber{random.pick(status.ags())->ag().number()};
    const AgDescription ag = cluster_.describe(ag_);
    member_ = random.below(ag.members.size());
    can_rebuild_ = ag_ == kMetadataDevice || Geometry(ag).is_protected();
    path_ = ag.members[member_].path;
    cluster_.disks.at(path_).broken = true;
    if (ag_ == kMetadataDevice) cluster_.meta = ag.members[1 - member_].path;
  }

  void mend() {
    if (!can_rebuild_) {
      EXPECT_TRUE(cluster_.eventually([&] { return cluster_.describe(ag_).is_offline; }));
      EXPECT_THAT(must(cluster_.drain(ag_)).casualties, testing::IsEmpty());
      must(cluster_.scrub());  // What was written meanwhile may lack a copy.
      wire::RemoveAg request;
      request.set_ag(raw(ag_));
      must(cluster_.ask(request));
      return cluster_.add_ag(shape_.members, shape_.joining);
    }
    // A server numbers the halves afresh.
    const auto members = cluster_.describe(ag_).members;
    member_ = std::ranges::find(members, path_, &MemberDescription::path) - members.begin();
    EXPECT_TRUE(
        cluster_.eventually([&] { return !cluster_.describe(ag_).members[member_].is_in_use(); }));
    const bool comes_back = cluster_.random.one_in(2);
    cluster_.disks.at(path_).broken = !comes_back;
    must(cluster_.rebuild(
        comes_back ? place_of(ag_, member_)
                   : cluster_.spare_for(ag_, member_, fmt::format("spare{}", ++spares_))));
  }

 private:
  Cluster& cluster_;
  Cluster::Shape shape_;
  AgNumber ag_{};
  size_t member_ = 0;
  std::string path_;
  bool can_rebuild_ = false;
  size_t spares_ = 0;
};

void expect_all_copies_to_agree(Cluster& cluster) {
  const tools::Outcome outcome = must(cluster.scrub());
  for (const auto& [path, problem] : outcome.casualties) ADD_FAILURE() << path << ": " << problem;
  EXPECT_FALSE(must(cluster.ask(wire::GetStatus())).lacks_copies());
}

class Redundancy : public testing::TestWithParam<uint64_t> {};

TEST_P(Redundancy, DisksAreLostAndReplacedUnderJobsThatNoticeNothing) {
  const Cluster::Shape shape = protected_shape(GetParam());
  Cluster::run(shape, [&](Cluster& cluster) {
    Jobs jobs(cluster);
    Attrition attrition(cluster, shape);
    jobs.start(jobs.add_clients(3));
    for (int round = 0; round < 4; ++round) {
      jobs.await_steps(cluster.random.any_scale(7));
      attrition.lose_one();
      jobs.await_steps(cluster.random.any_scale(7));
      attrition.mend();
    }
    jobs.stop();
    cluster.stop();
    cluster.cut_power();
    expect_all_copies_to_agree(cluster);
    attrition.lose_one();
    jobs.check_exactly(cluster.add_client());
    attrition.mend();
  });
}

TEST_P(Redundancy, ACrashInTheMiddleOfWritesAndThenALostDiskKeepWhatWasSynced) {
  const Cluster::Shape shape = protected_shape(GetParam());
  Cluster::run(shape, [&](Cluster& cluster) {
    Jobs jobs(cluster);
    Attrition attrition(cluster, shape);
    jobs.expect_crash();
    for (int round = 0; round < 3; ++round) {
      jobs.start(jobs.add_clients());
      jobs.await_steps(cluster.random.below(150));
      attrition.lose_one();
      cluster.loop.sleep(1us * cluster.random.any_scale(20));
      jobs.expect_failures();
      cluster.crash();
      jobs.stop();
      cluster.bury();
      cluster.cut_power();
      jobs.check_after_crash(cluster.add_client());
      attrition.mend();
      expect_all_copies_to_agree(cluster);
    }
  });
}

// The new AG has other rows, so files come to lie on both kinds.
TEST_P(Redundancy, AnAgIsAddedAndAnotherDrainedUnderJobs) {
  Cluster::Shape shape = protected_shape(GetParam());
  Cluster::run(shape, [&](Cluster& cluster) {
    Jobs jobs(cluster);
    jobs.start(jobs.add_clients(3));
    jobs.await_steps(150);
    shape.joining == Joining::kRaid5 ? cluster.add_ag() : cluster.add_ag(9, Joining::kRaid5);
    jobs.await_steps(150);
    EXPECT_THAT(must(cluster.drain({})).casualties, testing::IsEmpty());
    must(cluster.ask(wire::RemoveAg()));
    for (auto& [path, disk] : cluster.disks) disk.broken = path.starts_with("ag0-");
    jobs.await_steps(50);
    jobs.stop();
    cluster.stop();
    cluster.cut_power();
    jobs.check_exactly(cluster.add_client());
    expect_all_copies_to_agree(cluster);
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, Redundancy, seeds(6), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
