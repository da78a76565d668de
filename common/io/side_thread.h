#pragma once

#include <atomic>
#include <thread>

#include "common/base/descriptor.h"
#include "common/io/sync.h"
#include "common/io/uring_loop.h"

namespace sanfs {

// Runs system calls that may block for long, or wait for the loop itself, and so must not hold it
// up. One job runs at a time, in order. A job must touch nothing that belongs to the loop.
class SideThread {
 public:
  explicit SideThread(UringLoop& loop);
  SideThread(const SideThread&) = delete;
  SideThread& operator=(const SideThread&) = delete;
  ~SideThread();

  // Suspends the fiber until `job` has returned.
  int run(absl::FunctionRef<int()> job);

 private:
  void serve();

  UringLoop& loop_;
  Mutex turn_;
  std::atomic<const absl::FunctionRef<int()>*> job_ = nullptr;  // Null ends the thread.
  std::atomic<int> result_ = 0;
  Descriptor job_set_;
  Descriptor job_done_;
  std::jthread thread_;
};

// For jobs that must not queue behind each other: each gets a thread to itself.
class SideThreads {
 public:
  explicit SideThreads(UringLoop& loop) : loop_(loop) {}

  int run(absl::FunctionRef<int()> job);

 private:
  static constexpr size_t kMostIdle = 8;

  UringLoop& loop_;
  std::vector<std::unique_ptr<SideThread>> idle_;
};

}  // namespace sanfs
