#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

void restart(Cluster& cluster, Duration outage = 0ns) {
  std::ignore = cluster.end_server();
  cluster.disks.at("meta").cut_power(cluster.random);
  cluster.loop.sleep(outage);
  cluster.start_server();
}

wire::Lock whole_lock(const client::Inode& file) {
  wire::Lock lock;
  lock.set_inode(raw(file.number));
  lock.set_kind(wire::Lock::EXCLUSIVE);
  to_wire(ByteRange::all(), lock.mutable_range());
  return lock;
}

TEST(Reconnect, LocksAndRemovedFilesAndDirtyDataOutlastALongOutage) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& holder = cluster.add_client(1);
    Client& other = cluster.add_client(2);
    const std::string bytes = cluster.random.text(kMiB);
    must(holder.store("removed", bytes));
    const auto removed = must(holder.open("removed"));
    must(other.remove("removed"));
    const auto locked = must(holder.make("locked"));
    must(holder->locks.set(whole_lock(*locked), 1));
    must(holder.store("dirty", "never synced"));

    restart(cluster, 10min);
    EXPECT_EQ(code_of(other->locks.set(whole_lock(*locked), 1)), EAGAIN);
    EXPECT_EQ(must(other.read_all("dirty")), "never synced");
    must(other.store("filler", std::string(16 * kMiB, 'x'), true));
    EXPECT_TRUE(must(read(*removed, 0, kMiB)) == bytes);
  });
}

// The cut comes a little later each time, so that it falls between every two messages.
TEST(Reconnect, ARequestWhoseAnswerIsLostHappensOnce) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.make("file"));
    for (uint32_t round = 0; round < 200; ++round) {
      TaskGroup cutting(cluster.loop);
      cutting.spawn([&] {
        cluster.loop.sleep(2us * round);
        cluster.network.cut_any();
      });
      must(client.link("file", std::to_string(round)));
      EXPECT_EQ(must(client.stat("file")).link_count, round + 2);
    }
  });
}

TEST(Reconnect, WhatAnotherClientHasSeenSurvivesTheLossOfItsMakerAndTheServer) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& maker = cluster.add_client();
    Client& witness = cluster.add_client();
    must(maker.make("file"));
    must(witness.find("file"));
    cluster.end_client(maker);
    restart(cluster);
    must(cluster.add_client().find("file"));
  });
}

TEST(Reconnect, AClientWhoseLeaseHasLapsedServesNothingFromItsCache) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& absent = cluster.add_client(1);
    must(absent.store("file", "old", true));
    absent.fate().isolate(true);
    must(cluster.add_client().remove("file"));
    TaskGroup healing(cluster.loop);
    healing.spawn([&] {
      cluster.loop.sleep(5s);
      absent.fate().isolate(false);
    });
    EXPECT_EQ(code_of(absent.stat("file")), ENOENT);
  });
}

TEST(Reconnect, AnEvictedClientThatRunsGivesUpItsLocksAtOnceAndGoesOn) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& evicted = cluster.add_client(1);
    must(evicted.store("file", "bytes", true));
    const auto file = must(evicted.open("file"));
    must(evicted->locks.set(whole_lock(file->inode()), 1));
    wire::Evict request;
    request.set_client(must(cluster.ask(wire::GetStatus())).clients(0).presence().client());
    must(cluster.ask(request));
    cluster.loop.sleep(1s);
    must(cluster.add_client()->locks.set(whole_lock(file->inode()), 1));
    EXPECT_EQ(code_of(write(*file, 0, "unguarded")), EIO);
    EXPECT_EQ(must(evicted.read_all("file")), "bytes");
  });
}

TEST(Reconnect, ARemovedFileKeepsWhatWasAllocatedPastItsEnd) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.make("file"));
    const auto file = must(client.open("file"));
    must(client.remove("file"));
    must(file->reshape(ByteRange::of({}, kMiB), {.allocates = true}));
    restart(cluster);
    must(write(*file, 0, std::string(kMiB, 'x')));
    must(file->sync());
  });
}

}  // namespace
}  // namespace sanfs::test
