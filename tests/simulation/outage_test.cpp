#include "tests/simulation/jobs.h"

namespace sanfs::test {
namespace {

constexpr uint64_t kHosts = 4;
constexpr Duration kShortLease = 4s;
constexpr Duration kPastTheLease = 6s;

// Every other seed has the AGs on a storage target.
Cluster::Shape shape_with_reservations(uint64_t seed) {
  Cluster::Shape shape = hostile_shape(seed);
  shape.has_reservations = true;
  shape.on_target = seed % 2 == 0;
  shape.has_tiers = seed % 4 == 0;
  return shape;
}

// Does to servers and links whatever jobs are promised not to notice.
class Saboteur {
 public:
  Saboteur(Cluster& cluster, std::vector<Client*> clients)
      : cluster_(cluster), random_(cluster.random), clients_(std::move(clients)) {}

  void strike() {
    if (cluster_.target && random_.one_in(2)) return strike_target(*cluster_.target);
    const uint64_t choice = random_.below(10);
    if (choice < 3) return cluster_.network.cut_any();
    if (choice < 4) return silence((*random_.pick(clients_))->fate());
    if (choice < 5) return silence(cluster_.fate_of_server(address_));
    if (choice < 6) return fail_over();
    restart();
  }

 private:
  void pause(unsigned bits) { cluster_.loop.sleep(1us * random_.any_scale(bits)); }

  void silence(Fate& fate) {
    random_.one_in(2) ? fate.freeze(true) : fate.isolate(true);
    pause(23);
    fate.freeze(false);
    fate.isolate(false);
    cluster_.loop.sleep(3s);  // Two in a row might outlast a lease.
  }

  void strike_target(Target& target) {
    if (random_.one_in(4)) return silence(target.fate());
    do {
      target.cut_power();
      pause(25);
      target.start();
      pause(19);
    } while (random_.one_in(3));
  }

  // Sometimes again and again, while the clients are coming back.
  void restart() {
    do {
      std::ignore = cluster_.end_server(address_);
      if (random_.one_in(2)) cluster_.disks.at("meta").cut_power(random_);
      pause(26);
      cluster_.start_server(address_, host_);
      pause(18);
    } while (random_.one_in(3));
  }

  // The last server dies with its host's network, or is frozen and wakes too late.
  void fail_over() {
    const size_t last = std::exchange(address_, 1 - address_);
    host_ = host_ == kHosts ? kHosts + 1 : kHosts;
    cluster_.start_standby(address_, host_);
    pause(20);
    Fate& fate = cluster_.fate_of_server(last);
    fate.freeze(true);
    if (random_.one_in(2)) {
      fate.isolate(true);
      std::ignore = cluster_.end_server(last);
    }
    EXPECT_TRUE(cluster_.eventually([&] { return cluster_.is_serving(address_); }));
    pause(22);
    if (cluster_.is_serving(last)) fate.freeze(false);
    EXPECT_TRUE(cluster_.eventually([&] { return !cluster_.is_serving(last); }));
    std::ignore = cluster_.end_server(last);
  }

  Cluster& cluster_;
  SeededRandom& random_;
  std::vector<Client*> clients_;
  size_t address_ = 0;
  uint64_t host_ = 0;
};

class Outages : public testing::TestWithParam<uint64_t> {};

TEST_P(Outages, NoCallFailsAndNothingIsLostOrDoubled) {
  Cluster::run(shape_with_reservations(GetParam()), [](Cluster& cluster) {
    Jobs jobs(cluster);
    const std::vector<Client*> clients = jobs.add_clients(kHosts);
    jobs.start(clients);
    Saboteur saboteur(cluster, clients);
    for (int round = 0; round < 16; ++round) {
      jobs.await_steps(cluster.random.any_scale(7));
      saboteur.strike();
    }
    jobs.stop();
    for (Client* client : clients) jobs.check_exactly(*client);
    cluster.stop();
    cluster.cut_power();
    jobs.check_exactly(cluster.add_client());
  });
}

// The victim dies, or is silent for too long and comes back, perhaps while the server restarts too.
TEST_P(Outages, ALostClientKeepsWhatItSyncedAndHarmsNoOther) {
  Cluster::Shape shape = shape_with_reservations(GetParam());
  shape.server.lease = kShortLease;
  Cluster::run(shape, [](Cluster& cluster) {
    SeededRandom& random = cluster.random;
    Jobs others(cluster);
    others.start(others.add_clients(kHosts));
    Workload own(random, 'v');
    for (uint64_t round = 0; round < 3; ++round) {
      Client* victim = &cluster.add_client(kHosts + round);
      bool struck = false;
      TaskGroup working(cluster.loop);
      working.spawn([&] {
        while (!struck) EXPECT_TRUE(own.step({&victim, 1}) || struck);
        own.close_files();
      });
      cluster.loop.sleep(1us * random.any_scale(18));
      struck = true;
      random.one_in(2) ? victim->fate().freeze(true) : victim->fate().isolate(true);
      const bool dies = random.one_in(3);
      if (dies) victim->crash();
      if (random.one_in(3)) {
        std::ignore = cluster.end_server();
        cluster.start_server();
      }
      cluster.loop.sleep(kPastTheLease);
      others.await_steps(20);
      own.is_evicted = true;
      victim->fate().freeze(false);
      victim->fate().isolate(false);
      working.join();
      std::ignore = (*victim)->write_behind.sync_all();  // Its last call may have come late.
      own.check_after_crash(dies ? cluster.add_client() : *victim);
      if (!dies) std::ignore = (*victim)->leave();
      cluster.end_client(*victim);
    }
    others.stop();
    others.check_exactly(cluster.add_client());
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, Outages, seeds(4), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
