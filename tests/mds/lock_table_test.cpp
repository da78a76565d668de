#include "mds/leases/lock_table.h"

#include "tests/support/simulated_loop.h"
#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

using wire::Lock;

constexpr ClientId kOne{1};
constexpr ClientId kOther{2};

Lock lock(Lock::Kind kind, uint64_t begin, uint64_t end, bool is_flock = false) {
  Lock made;
  made.set_kind(kind);
  made.set_is_flock(is_flock);
  to_wire({FileOffset(begin), FileOffset(end)}, made.mutable_range());
  return made;
}

TEST(LockTable, UnlockingTheMiddleLeavesBothEnds) {
  mds::LockTable table;
  must(table.set(kOne, lock(Lock::EXCLUSIVE, 0, 100)));
  must(table.set(kOne, lock(Lock::NONE, 40, 60)));
  must(table.set(kOther, lock(Lock::EXCLUSIVE, 40, 60)));
  const auto obstacles = table.obstacles(kOther, lock(Lock::SHARED, 50, 70));
  ASSERT_EQ(obstacles.size(), 1);
  EXPECT_EQ(from_wire(obstacles[0].lock.range()), (ByteRange{FileOffset(60), FileOffset(100)}));
  EXPECT_EQ(code_of(table.set(kOther, lock(Lock::SHARED, 39, 40))), EAGAIN);
  must(table.set(kOther, lock(Lock::EXCLUSIVE, 0, 100, true)));
}

TEST(LockTable, AWaitEndsWithTheLockACancellationOrADeadlock) {
  SimulatedLoop loop;
  loop.run([&] {
    mds::LockTable table;
    must(table.set(kOne, lock(Lock::SHARED, 0, 1)));
    must(table.set(kOther, lock(Lock::SHARED, 0, 1)));
    std::vector<int> codes;
    TaskGroup waiting(loop);
    waiting.spawn([&] {
      for (const uint64_t ticket : {1, 2}) {
        codes.push_back(code_of(table.wait_and_set(kOne, lock(Lock::EXCLUSIVE, 0, 1), ticket)));
      }
    });
    loop.yield();
    EXPECT_EQ(code_of(table.wait_and_set(kOther, lock(Lock::EXCLUSIVE, 0, 1), 1)), EDEADLK);
    table.cancel(kOne, 1);
    loop.yield();
    table.drop_all_of(kOther);
    waiting.join();
    EXPECT_THAT(codes, testing::ElementsAre(EINTR, 0));
  });
}

}  // namespace
}  // namespace sanfs::test
