// What a real program asks of its host.

#include <csignal>

#include "common/io/shell.h"
#include "common/io/sync.h"
#include "common/net/address.h"
#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

TEST(Address, OtherFibersRunWhileANameIsLookedUp) {
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    bool other_has_run = false;
    TaskGroup other(*loop);
    other.spawn([&] { other_has_run = true; });
    EXPECT_EQ(Address::of(*must(Address{"127.0.0.1", 9}.resolve(*loop))->ai_addr).text(),
              "127.0.0.1:9");
    EXPECT_FALSE(other_has_run);
    EXPECT_EQ(Address::of(*must(Address{"localhost", 9}.resolve(*loop))->ai_addr).port, 9);
    EXPECT_TRUE(other_has_run);
  });
}

TEST(Shell, APipelineEndsWithItsReaderThoughWeIgnoreSigpipe) {
  const auto before = std::signal(SIGPIPE, SIG_IGN);
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    EXPECT_EQ(code_of(run_in_shell(*loop, "while :; do echo; done 2>/dev/null | true", {}, 30s)),
              0);
  });
  std::signal(SIGPIPE, before);
}

}  // namespace
}  // namespace sanfs::test
