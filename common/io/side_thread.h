#pragma once

#include <atomic>
#include <thread>

#include "common/base/descriptor.h"
#include "common/io/host_loop.h"
#include "common/io/sync.h"

namespace sanfs {

// Runs system calls that may block for long, or wait for the loop itself, and so must not hold it
// up. One job runs at a time, in order. A job must touch nothing that belongs to the loop.
class SideThread {
 public:
  explicit SideThread(HostLoop& loop);
  SideThread(const SideThread&) = delete;
  SideThread& operator=(const SideThread&) = delete;
  ~SideThread();

  // Suspends the fiber until `job` has returned.
  int run(absl::FunctionRef<int()> job);

 private:
  void serve();

  HostLoop& loop_;
  Mutex turn_;
  std::atomic<const absl::FunctionRef<int()>*> job_ = nullptr;  // Null ends the thread.
  std::atomic<int> result_ = 0;
  Descriptor job_set_;
  Descriptor job_done_;
  std::jthread thread_;
};

// The same for a rare job, on a thread that ends with it. A program that has run out of descriptors
// does the job on the loop.
int run_aside(HostLoop& loop, absl::FunctionRef<int()> job);

// For jobs that may be stuck until another has run. Only `limit` run at once, but one that has
// taken long is thought stuck, and no longer counts.
class SideThreads {
 public:
  static constexpr size_t kDefaultLimit = 4;

  explicit SideThreads(HostLoop& loop, size_t limit = kDefaultLimit) : loop_(loop), limit_(limit) {}
  int run(absl::FunctionRef<int()> job);

 private:
  std::list<Instant>::iterator take_turn();

  HostLoop& loop_;
  size_t limit_;
  Mutex queue_;
  std::list<Instant> starts_;  // Of the jobs that are running, the latest first.
  Condition ended_;
  std::vector<std::unique_ptr<SideThread>> idle_;
};

}  // namespace sanfs
