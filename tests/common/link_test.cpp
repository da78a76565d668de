// One contract for the three kinds of link.

#include "common/net/rdma/fabric.h"
#include "common/net/stream_link.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "tests/support/simulated_target.h"

namespace sanfs::test {
namespace {

struct Transport {
  Loop& loop;
  std::unique_ptr<LinkListener> listener;
  std::function<Result<std::unique_ptr<Link>>()> dial;
};
using Scenario = absl::FunctionRef<void(Transport&)>;

void in_process(Scenario scenario) {
  simulate([&](Loop& loop) {
    Site site(loop, 1);
    Transport transport{
        loop, listen_for_links(loop, site.network.listen(0, site.network.new_fate())),
        [&] { return link_over(loop, must(site.network.dial(0, site.network.new_fate()))); }};
    scenario(transport);
  });
}

void over_tcp(Scenario scenario) {
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    Address address{"127.0.0.1", 0};
    const ClusterKey key{{Secret()}};
    auto listener = require_key(*loop, must(listen_tcp(*loop, address)), key);
    Transport transport{
        *loop, listen_for_links(*loop, std::move(listener)),
        [&] { return link_over(*loop, must(secure_dialers(*loop, {address}, {key}).front()())); }};
    scenario(transport);
  });
}

void over_verbs(Scenario scenario) {
  const char* host = std::getenv("SANFS_RDMA_HOST");
  if (host == nullptr) GTEST_SKIP() << "needs an RDMA device; scripts/test-vm runs it";
  const auto loop = must(HostLoop::create());
  loop->run([&] {
    Fabric fabric(*loop);
    const Address address{host, 7499};
    Transport transport{*loop, fabric.listen(address), [&] { return fabric.connect(address); }};
    scenario(transport);
  });
}

struct Ends {
  // `answer` is given the side that was called, once it has been greeted. Returns what came back.
  std::string connect(Transport& transport, absl::FunctionRef<void(Link&)> answer) {
    TaskGroup serving(transport.loop);
    serving.spawn([&] {
      far = must(transport.listener->accept());
      EXPECT_THAT(as_text(must(far->receive())), testing::StartsWith("hello"));
      answer(*far);
    });
    near = must(transport.dial());
    must(near->send(text_bytes("hello"), {}));
    const std::string reply(as_text(must(near->receive())));
    if (!reply.starts_with("welcome")) near->close();
    return reply;
  }

  std::unique_ptr<Link> near;
  std::unique_ptr<Link> far;
};

struct BackEnd {
  const char* name;
  void (*run)(Scenario);
};

class LinkContract : public testing::TestWithParam<BackEnd> {
 protected:
  static void with_links(absl::FunctionRef<void(Link&, Link&, Loop&)> test) {
    GetParam().run([&](Transport& transport) {
      Ends ends;
      ends.connect(transport, [](Link& far) { must(far.send(text_bytes("welcome"), {})); });
      test(*ends.near, *ends.far, transport.loop);
    });
  }

  // `access` is tried on a word-aligned region of 64 bytes, and must change nothing.
  static void expect_to_break(Rights rights, bool is_withdrawn,
                              absl::FunctionRef<Status(Link&, RemoteMemory)> access) {
    with_links([&](Link& near, Link& far, Loop& /*loop*/) {
      std::vector<uint64_t> words(16);
      auto region = must(far.expose(std::as_writable_bytes(std::span(words).first(8)), rights));
      const RemoteMemory remote = region->remote();
      if (is_withdrawn) region.reset();
      std::ignore = access(near, remote);
      EXPECT_FALSE(near.receive());
      EXPECT_FALSE(near.send(text_bytes("more"), {}));
      EXPECT_THAT(words, testing::Each(0));
    });
  }
};

MutableBytes room_of(std::string& text) { return std::as_writable_bytes(std::span(text)); }

TEST_P(LinkContract, ARefusalBringsItsReason) {
  GetParam().run([](Transport& transport) {
    Ends ends;
    EXPECT_THAT(ends.connect(transport, [](Link& far) { far.refuse(text_bytes("go away")); }),
                testing::StartsWith("go away"));
    EXPECT_FALSE(ends.far->receive());
  });
}

TEST_P(LinkContract, MessagesArriveWholeAndInOrder) {
  with_links([](Link& near, Link& far, Loop& /*loop*/) {
    SeededRandom random(1);
    for (int round = 0; round < 3; ++round) {
      std::vector sent{random.text(Link::kLargestMessageBytes), std::string()};
      while (sent.size() < Link::kMostUnreadMessages)
        sent.push_back(random.text(random.any_scale(13)));
      for (const std::string_view message : sent) {
        must(near.send(text_bytes(message.substr(0, message.size() / 3)),
                       text_bytes(message.substr(message.size() / 3))));
      }
      for (const std::string& message : sent) EXPECT_TRUE(as_text(must(far.receive())) == message);
    }
  });
}

TEST_P(LinkContract, AMessageFindsTheWritesBeforeItInPlace) {
  with_links([](Link& near, Link& far, Loop& /*loop*/) {
    const std::string data = SeededRandom(1).text(kMiB + 5);
    std::string memory(data.size() + 3, '-');
    const auto region = must(near.expose(room_of(memory), Rights::kWrite));
    must(far.write(region->remote() + 1, text_bytes(data)));
    must(far.write(region->remote() + 1, text_bytes("abc")));
    must(far.send(text_bytes("done"), {}));
    EXPECT_EQ(as_text(must(near.receive())), "done");
    EXPECT_TRUE(memory == "-abc" + data.substr(3) + "--");
  });
}

TEST_P(LinkContract, ManyReadsRunAtOnceWithoutThePeersHelp) {
  with_links([](Link& near, Link& far, Loop& loop) {
    SeededRandom random(1);
    std::string memory = random.text(kMiB);
    const auto region = must(far.expose(room_of(memory), Rights::kRead));
    TaskGroup readers(loop);
    for (int reader = 0; reader < 100; ++reader) {
      readers.spawn([&, at = random.below(kMiB / 2),
                     seen = std::string(random.any_scale(19), '-')]() mutable {
        must(near.read(region->remote() + at, room_of(seen)));
        EXPECT_TRUE(seen == memory.substr(at, seen.size()));
      });
    }
  });
}

TEST_P(LinkContract, AtomicsLoseNoUpdate) {
  with_links([](Link& near, Link& far, Loop& loop) {
    std::vector<uint64_t> words{0, 7};
    const auto region = must(far.expose(std::as_writable_bytes(std::span(words)), Rights::kBoth));
    std::set<uint64_t> seen;
    TaskGroup adders(loop);
    for (int adder = 0; adder < 20; ++adder)
      adders.spawn([&] { seen.insert(must(near.fetch_and_add(region->remote(), 3))); });
    adders.join();
    EXPECT_EQ(seen.size(), 20);
    EXPECT_EQ(must(near.compare_and_swap(region->remote() + 8, 6, 1)), 7);
    EXPECT_EQ(must(near.compare_and_swap(region->remote() + 8, 7, 9)), 7);
    EXPECT_THAT(words, testing::ElementsAre(60, 9));
  });
}

TEST_P(LinkContract, AnAccessThatIsNotAllowedBreaksTheLink) {
  const auto write = [](Link& link, RemoteMemory to) {
    return link.write(to, text_bytes("12345678"));
  };
  std::string seen(8, '-');
  expect_to_break(Rights::kRead, false, write);
  expect_to_break(Rights::kBoth, true, write);
  expect_to_break(Rights::kBoth, false,
                  [&](Link& link, RemoteMemory to) { return write(link, to + 60); });
  expect_to_break(Rights::kWrite, false,
                  [&](Link& link, RemoteMemory from) { return link.read(from, room_of(seen)); });
  expect_to_break(Rights::kWrite, false, [](Link& link, RemoteMemory word) {
    return link.fetch_and_add(word, 1) ? Status() : fail(EIO);
  });
  EXPECT_EQ(seen, "--------");
}

TEST_P(LinkContract, ClosingFailsWhatWaitsAtBothEnds) {
  with_links([](Link& near, Link& far, Loop& loop) {
    must(near.send(text_bytes("first"), {}));
    must(far.receive());
    TaskGroup waiting(loop);
    for (Link* link : {&near, &far}) waiting.spawn([link] { EXPECT_FALSE(link->receive()); });
    loop.yield();
    near.close();
  });
}

INSTANTIATE_TEST_SUITE_P(BackEnds, LinkContract,
                         testing::Values(BackEnd{"InProcess", in_process}, BackEnd{"Tcp", over_tcp},
                                         BackEnd{"Verbs", over_verbs}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace sanfs::test
