#include "mds/store/bitmap.h"
#include "tests/support/bare_store.h"

namespace sanfs::test {
namespace {

constexpr size_t kSmallNodeBytes = 256;
constexpr size_t kLongestValueBytes = 40;

using Key = Big<uint64_t>;
using Model = std::map<uint64_t, std::string>;

// Any tree that an empty filesystem leaves empty will do.
mds::Tree<Key> tree_of(mds::Transaction& transaction) {
  return mds::metadata_tree<Key>(transaction, MetadataTree::kUnfinished);
}

void expect_at(const mds::Cursor& cursor, const Model& model, Model::const_iterator expected) {
  ASSERT_EQ(cursor.valid(), expected != model.end());
  if (!cursor.valid()) return;
  EXPECT_EQ(cursor.key<Key>().get(), expected->first);
  EXPECT_EQ(as_text(cursor.value()), expected->second);
}

void expect_same_around(mds::Tree<Key>& tree, const Model& model, uint64_t key) {
  const auto before = [&](auto at) { return at == model.begin() ? model.end() : std::prev(at); };
  expect_at(must(tree.find(key)), model, model.find(key));
  expect_at(must(tree.at_least(key)), model, model.lower_bound(key));
  mds::Cursor cursor = must(tree.at_most(key));
  const auto expected = before(model.upper_bound(key));
  expect_at(cursor, model, expected);
  if (!cursor.valid()) return;
  must(cursor.previous());
  expect_at(cursor, model, before(expected));
}

// Returns the level of the root.
size_t expect_same(mds::Transaction& transaction, const Model& model) {
  auto tree = tree_of(transaction);
  std::vector<Location> nodes;
  must(tree.check([&](Location node) { nodes.push_back(node); }));
  mds::Cursor cursor = must(tree.first());
  for (auto expected = model.begin(); expected != model.end() && cursor.valid(); ++expected) {
    expect_at(cursor, model, expected);
    must(cursor.next());
  }
  EXPECT_FALSE(cursor.valid());
  return must(transaction.read<NodeHeader>(nodes.front())).level;
}

class BTreeProperty : public testing::TestWithParam<uint64_t> {};

// Mostly inserts while `growing`, and else mostly erases.
void change_at_random(mds::Tree<Key>& tree, Model& model, SeededRandom& random, bool growing) {
  uint64_t key =
      random.one_in(4) && !model.empty() ? model.rbegin()->first + 1 : random.below(4000);
  if (model.empty() || random.one_in(5) != growing) {
    const std::string& value = model[key] = random.text(random.below(kLongestValueBytes + 1));
    must(tree.put(key, text_bytes(value)));
  } else {
    key = (model.lower_bound(key) == model.end() ? model.begin() : model.lower_bound(key))->first;
    model.erase(key);
    must(tree.erase(key));
  }
  expect_same_around(tree, model, key + random.below(3));
}

TEST_P(BTreeProperty, BehavesAsAnOrderedMapThroughGrowthAbortsAndReplay) {
  Cluster::run({.seed = GetParam(), .ags = 0}, [](Cluster& cluster) {
    BareStore store(cluster);
    const auto free_blocks = [&] { return must(must(store->begin()).master()).free_blocks.get(); };
    const uint64_t free_at_first = free_blocks();
    must(transact(*store, [](auto& transaction) -> Status {
      tree_of(transaction).format(kSmallNodeBytes);
      return {};
    }));
    Model model;
    size_t deepest = 0;
    for (int round = 0; round < 250 || !model.empty(); ++round) {
      if (cluster.random.one_in(50)) store.crash_after_sync();
      mds::Transaction transaction = must(store->begin());
      if (round % 25 == 0) deepest = std::max(deepest, expect_same(transaction, model));
      auto tree = tree_of(transaction);
      const bool commits = !cluster.random.one_in(10);
      Model scratch = commits ? Model() : model;
      for (uint64_t count = 1 + cluster.random.below(24); count > 0; --count) {
        change_at_random(tree, commits ? model : scratch, cluster.random, round < 250);
      }
      if (commits) must(transaction.commit());
    }
    EXPECT_GE(deepest, 3);
    EXPECT_EQ(free_blocks(), free_at_first);
    must(store->checkpoint());
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, BTreeProperty, seeds(6), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
