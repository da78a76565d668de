#include "common/io/side_thread.h"

#include <latch>
#include <semaphore>

#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

TEST(SideThreads, ManyJobsShareAFewThreads) {
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    SideThreads threads(*loop, 2);
    std::set<int> seen;
    must(for_each_at_once(*loop, std::array<int, 200>(), [&](int /*item*/) {
      seen.insert(threads.run([] { return ::gettid(); }));
      return Status();
    }));
    EXPECT_LT(seen.size(), 100);  // Two, unless the machine stalls.
  });
}

TEST(SideThreads, AJobThatWaitsForALaterOneDoesNotKeepItOut) {
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    SideThreads threads(*loop, 1);
    std::latch both(2);
    int ended = 0;
    must(for_each_at_once(*loop, std::array<int, 2>(), [&](int /*item*/) {
      ended += threads.run([&] {
        both.arrive_and_wait();
        return 1;
      });
      return Status();
    }));
    EXPECT_EQ(ended, 2);
  });
}

TEST(RunAside, OtherFibersRunWhileTheJobBlocks) {
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    std::binary_semaphore other_has_run(0);
    TaskGroup other(*loop);
    other.spawn([&] { other_has_run.release(); });
    EXPECT_EQ(run_aside(*loop, [&] { return other_has_run.try_acquire_for(30s) ? 7 : 0; }), 7);
  });
}

}  // namespace
}  // namespace sanfs::test
