#include "mds/store/transaction.h"
#include "tests/support/bare_store.h"

namespace sanfs::test {
namespace {

// The next client id serves as a counter.
void count_up(mds::Store& store) {
  must(transact(store, [](mds::Transaction& transaction) -> Status {
    TRY(transaction.edit_master())->next_client += 1;
    return {};
  }));
}

uint64_t count_in(mds::Store& store) { return must(must(store.begin()).master()).next_client - 1; }

// Flips a bit of the first block of the batch that is `age` batches before the last.
void spoil_batch(Cluster& cluster, BareStore& store, uint64_t age) {
  const uint64_t block = store->geometry().journal.get().value + kJournalAnchorCopies +
                         store->journal().durable().position - 1 - age;
  store.crash();
  Block bytes;
  cluster.disks.at("meta").read(block, bytes);
  bytes[100] ^= std::byte{1};
  cluster.disks.at("meta").write(block, bytes);
}

TEST(Journal, KeepsEverySyncedTransactionOverSeveralLaps) {
  Cluster::run({.ags = 0}, [](Cluster& cluster) {
    BareStore store(cluster);
    const uint64_t rounds = 3 * store->geometry().journal_blocks;
    for (uint64_t round = 0; round < rounds; ++round) {
      count_up(*store);
      must(store->sync());
      if (round % 500 == 0) store.crash_after_sync();
    }
    store.crash_after_sync();
    EXPECT_EQ(count_in(*store), rounds);
  });
}

TEST(Journal, TakesABadLastBatchForTornButAnEarlierOneForDamage) {
  Cluster::run({.ags = 0}, [](Cluster& cluster) {
    BareStore store(cluster);
    for (int batch = 0; batch < 4; ++batch) {
      count_up(*store);
      must(store->sync());
    }
    spoil_batch(cluster, store, 0);
    must(store.open());
    EXPECT_EQ(count_in(*store), 3);

    spoil_batch(cluster, store, 1);
    EXPECT_THAT(message_of(store.open()), testing::HasSubstr("the journal goes on after it"));
    cluster.damaged_on_purpose = true;
  });
}

TEST(Journal, TransactionsThatWaitTogetherShareABatch) {
  Cluster::run({.ags = 0}, [](Cluster& cluster) {
    BareStore store(cluster);
    const uint64_t before = store->journal().durable().position;
    must(for_each_at_once(cluster.loop, std::array<int, 50>(), [&](int /*item*/) {
      count_up(*store);
      return store->sync();
    }));
    EXPECT_LE(store->journal().durable().position - before, 2);
  });
}

TEST(Journal, RefusesAllWorkAfterOneFailedWrite) {
  Cluster::run({.ags = 0}, [](Cluster& cluster) {
    BareStore store(cluster);
    count_up(*store);
    cluster.disks.at("meta").broken = true;
    EXPECT_EQ(code_of(store->sync()), EIO);
    cluster.disks.at("meta").broken = false;
    EXPECT_EQ(code_of(store->begin()), EIO);
  });
}

}  // namespace
}  // namespace sanfs::test
