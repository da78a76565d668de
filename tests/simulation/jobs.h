#pragma once

#include "tests/simulation/workload.h"

namespace sanfs::test {

// A small cache and a short hash make checkpoints and collisions common.
inline Cluster::Shape hostile_shape(uint64_t seed) {
  return {.seed = seed,
          .member_bytes = 64 * kMiB,
          .name_hash_bits = 3,
          .cache_pages = 32,
          .has_pool = seed % 3 != 0};
}

// Several workloads that run at once, through the same clients.
class Jobs {
 public:
  explicit Jobs(Cluster& cluster);

  // One to three, on hosts below `hosts`.
  std::vector<Client*> add_clients(uint64_t hosts = 1);

  // No call may fail until `expect_failures`.
  void start(const std::vector<Client*>& clients);
  void await_steps(uint64_t count);
  void expect_failures() {
    may_fail_ = stopping_ = true;
    stepped_.notify_all();
  }
  void stop();

  void expect_crash();
  void check_after_crash(Client& reader);
  void check_exactly(Client& reader);

 private:
  Cluster& cluster_;
  std::vector<Workload> workloads_;
  uint64_t steps_ = 0;
  bool stopping_ = false;
  bool may_fail_ = false;
  Condition stepped_;
  TaskGroup running_;
};

}  // namespace sanfs::test
