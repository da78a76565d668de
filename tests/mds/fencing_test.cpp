#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

using ClientStatus = wire::GetStatus::ClientStatus;
using Reach = client::OpenFile::Reach;
using testing::HasSubstr;

constexpr uint64_t kFileBytes = 4 * kMiB;

std::vector<ClientStatus> evicted(Cluster& cluster) {
  std::vector<ClientStatus> found;
  for (const ClientStatus& client : must(cluster.ask(wire::GetStatus())).clients()) {
    if (client.state() == ClientStatus::EVICTED) found.push_back(client);
  }
  return found;
}

// A client on host 1, frozen with an overwrite and an append on their way to the disks.
class Sleeper {
 public:
  explicit Sleeper(Cluster& cluster) : client(cluster.add_client(1)), writing_(cluster.loop) {
    must(client.store("file", std::string(kFileBytes, 'a'), true));
    file_ = must(client.open("file"));
    must(write(*file_, std::nullopt, "reserves space"));
    client.fate().freeze(true);
    writing_.spawn([this] {
      std::ignore = write(*file_, 0, std::string(kFileBytes + kBlockBytes, 'z'), Reach::kDevice);
    });
  }

  void wake() {
    client.fate().freeze(false);
    writing_.join();
    EXPECT_EQ(code_of(file_->sync()), EIO);
    EXPECT_EQ(code_of(write(*file_, 0, "more")), EIO);
    must(client.store("afterwards", "", true));
  }
  void die(Cluster& cluster) {
    client.crash();
    writing_.join();
    file_.reset();
    cluster.end_client(client);
  }

  Client& client;

 private:
  std::unique_ptr<client::OpenFile> file_;
  TaskGroup writing_;
};

// Returns the length of the file that takes every free block.
uint64_t fill(Client& client) {
  must(client.make("filler"));
  const auto file = must(client.open("filler"));
  uint64_t size = 0;
  for (const uint64_t length : {kMiB, kBlockBytes}) {
    while (write(*file, size, std::string(length, 'f'))) size += length;
  }
  must(file->sync());
  return size;
}

void remove_and_refill(Cluster& cluster, bool is_reused) {
  Client& other = cluster.add_client();
  Sleeper sleeper(cluster);
  must(other.remove("file"));
  cluster.loop.sleep(2s);
  const uint64_t size = fill(other);
  EXPECT_EQ(size / kBlockBytes == must(cluster.usage()).total_blocks(), is_reused);
  sleeper.wake();
  EXPECT_TRUE(must(sleeper.client.read_all("filler")) == std::string(size, 'f'));
  EXPECT_THAT(evicted(cluster), testing::IsEmpty());
}

TEST(Fencing, AReservationKeepsALateWriteOutOfReusedSpace) {
  Cluster::run({.ags = 1, .has_reservations = true},
               [](Cluster& cluster) { remove_and_refill(cluster, true); });
}

TEST(Fencing, WithoutAFenceTheSpaceIsNotReusedUntilTheClientIsBack) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) { remove_and_refill(cluster, false); });
}

TEST(Fencing, AKeyThatALiveClientSharesIsNotPreempted) {
  Cluster::run({.has_reservations = true}, [](Cluster& cluster) {
    Client& neighbour = cluster.add_client(1);
    Sleeper sleeper(cluster);
    cluster.loop.sleep(40s);
    EXPECT_EQ(evicted(cluster).at(0).fencing(), ClientStatus::NONE);
    must(neighbour.store("own", std::string(kFileBytes, 'n'), true));
    sleeper.wake();
  });
}

TEST(Fencing, OnlyWhatAClientCouldWriteStaysBlockedAcrossARestart) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& other = cluster.add_client();
    must(other.store("other", std::string(kFileBytes, 'o')));
    Sleeper sleeper(cluster);
    std::ignore = cluster.end_server();
    cluster.start_server();
    bool has_read = false;
    TaskGroup reading(cluster.loop);
    reading.spawn([&] { has_read = other.read_all("file").has_value(); });
    cluster.loop.sleep(60s);
    EXPECT_FALSE(has_read);
    EXPECT_EQ(must(other.list("")).size(), 2);
    EXPECT_EQ(must(other.stat("file")).size, kFileBytes);
    must(other.store("other", "still works", true));
    const ClientStatus lost = evicted(cluster).at(0);
    EXPECT_THAT(lost.blocked_paths(), testing::ElementsAre("/file"));

    sleeper.die(cluster);
    wire::Evict oath;
    oath.set_client(lost.presence().client());
    oath.set_is_dead(true);
    must(cluster.ask(oath));
    reading.join();
    EXPECT_TRUE(has_read);
  });
}

TEST(Fencing, ACommandIsTriedUntilItSucceeds) {
  std::vector<std::string> hosts;
  const auto command = [&](const Host& host) -> Status {
    hosts.push_back(host.name);
    return hosts.size() < 2 ? fail(EIO, "the switch is busy") : Status();
  };
  Cluster::run({.server = {.fence = command}}, [&](Cluster& cluster) {
    Sleeper(cluster).die(cluster);
    cluster.loop.sleep(25s);
    EXPECT_EQ(evicted(cluster).at(0).problem(), "the switch is busy");
    EXPECT_EQ(must(cluster.add_client().read_all("file")).size(), kFileBytes);
    EXPECT_THAT(hosts, testing::ElementsAre("host1", "host1"));
  });
}

TEST(Fencing, ANewMountOnALostClientsHostProvesItGone) {
  Cluster::run({}, [](Cluster& cluster) {
    Sleeper(cluster).die(cluster);
    cluster.loop.sleep(5s);
    const Instant began = cluster.loop.now();
    EXPECT_EQ(must(cluster.add_client(1).read_all("file")).size(), kFileBytes);
    EXPECT_LT(cluster.loop.now() - began, 1s);
  });
}

TEST(Fencing, AStandbyServesWithinFiveSecondsAndTheFrozenServerWritesNoMore) {
  Cluster::run({.has_reservations = true}, [](Cluster& cluster) {
    Client& client = cluster.add_client(2);
    cluster.start_standby(1, 1);
    must(client.store("before", "unsynced"));
    cluster.loop.sleep(60ms);
    cluster.fate_of_server(0).freeze(true);
    const Instant began = cluster.loop.now();
    must(client.store("after", std::string(kFileBytes, 'x'), true));
    EXPECT_LT(cluster.loop.now() - began, 5s);

    cluster.fate_of_server(0).freeze(false);
    EXPECT_TRUE(cluster.eventually([&] { return !cluster.is_serving(0); }));
    EXPECT_FALSE(cluster.end_server(0));
    EXPECT_EQ(must(cluster.add_client(2).read_all("before")), "unsynced");
  });
}

TEST(Fencing, AStandbyThatCannotFenceSaysWhyAndWaits) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    cluster.start_standby(1, 0);
    cluster.fate_of_server(0).freeze(true);
    cluster.loop.sleep(60s);
    EXPECT_THAT(message_of(cluster.usage()), HasSubstr("is silent but may still write"));
    std::ignore = cluster.end_server(0);
    must(client.store("file", "bytes", true));
  });
}

TEST(Fencing, ClientsLeaveAServerWhoseDisksHangForItsStandby) {
  Cluster::run({.has_reservations = true}, [](Cluster& cluster) {
    Client& client = cluster.add_client(2);
    cluster.start_standby(1, 1);
    must(client.make("file"));
    const auto file = must(client.open("file"));
    cluster.fate_of_server(0).hang_disks();
    must(write(*file, 0, "bytes"));
    must(file->sync());
    std::ignore = cluster.end_server(0);
  });
}

TEST(Fencing, AFenceOutlastsACleanStop) {
  Cluster::run({.has_reservations = true}, [](Cluster& cluster) {
    Sleeper(cluster).die(cluster);
    cluster.loop.sleep(30s);
    cluster.stop();
    Process zombie(cluster, 1);
    EXPECT_EQ(code_of(must(zombie.port.open("ag0-0", Access::kWrite))->flush()), EBADE);
  });
}

}  // namespace
}  // namespace sanfs::test
