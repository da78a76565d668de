#include "tests/simulation/jobs.h"

namespace sanfs::test {

Jobs::Jobs(Cluster& cluster) : cluster_(cluster), running_(cluster.loop) {
  Workload::make_directories(cluster.add_client());
  for (const char prefix : {'a', 'b', 'c'}) workloads_.emplace_back(cluster.random, prefix);
  workloads_.emplace_back(cluster.random, 't', 10);  // Its files are mostly tiny.
}

std::vector<Client*> Jobs::add_clients(uint64_t hosts) {
  std::vector<Client*> clients(1 + cluster_.random.below(3));
  for (Client*& client : clients) client = &cluster_.add_client(cluster_.random.below(hosts));
  return clients;
}

void Jobs::start(const std::vector<Client*>& clients) {
  stopping_ = may_fail_ = false;
  for (Workload& workload : workloads_) {
    running_.spawn([this, &workload, clients] {
      while (!stopping_) {
        Status done = workload.step(clients);
        if (!may_fail_) must(std::move(done));
        ++steps_;
        stepped_.notify_all();
        // Now and then long enough for commits in the background, and for idle leases to go back.
        if (cluster_.random.one_in(20)) cluster_.loop.sleep(1ms * cluster_.random.any_scale(13));
      }
      workload.close_files();
    });
  }
}

void Jobs::await_steps(uint64_t count) {
  stepped_.wait([&, last = steps_ + count] { return steps_ >= last || stopping_; });
  cluster_.loop.sleep(1us * cluster_.random.any_scale(14));
}

void Jobs::stop() {
  stopping_ = true;
  running_.join();
}

void Jobs::expect_crash() {
  for (Workload& workload : workloads_) workload.expects_crash = true;
}

void Jobs::check_after_crash(Client& reader) {
  for (Workload& workload : workloads_) workload.check_after_crash(reader);
}

void Jobs::check_exactly(Client& reader) {
  for (Workload& workload : workloads_) workload.check_exactly(reader);
}

}  // namespace sanfs::test
