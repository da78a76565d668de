#include "mds/space/free_space.h"

#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

using Blocks = mds::FreeSpace::Blocks;

constexpr AgNumber kAg{0};
constexpr uint64_t kAgBlocks = 32 * kMiB / kBlockBytes;
constexpr Blocks kDataArea{BlockAddress(kDeviceHeaderBlocks), BlockAddress(kAgBlocks)};

template <class Key>
std::vector<Blocks> extents_of(mds::Tree<Key> tree) {
  std::vector<Blocks> extents;
  for (mds::Cursor cursor = must(tree.first()); cursor.valid(); must(cursor.next())) {
    extents.push_back(Blocks::of(cursor.key<Key>().start, cursor.key<Key>().length));
  }
  std::ranges::sort(extents, {}, &Blocks::begin);
  return extents;
}

// Runs `body` in one transaction, and keeps the AG list's count right.
void with_space(mds::Store& store,
                absl::FunctionRef<void(mds::FreeSpace&, mds::Transaction&)> body) {
  must(transact(store, [&](mds::Transaction& transaction) {
    mds::FreeSpace space(transaction, kAg);
    body(space, transaction);
    return mds::AgList(transaction).set_free_blocks(kAg, must(space.free_rows()));
  }));
}

// One bit for each block that has been handed out.
class BitmapModel {
 public:
  void take(Blocks blocks) {
    if (blocks.empty()) return;
    mark(blocks, true);
    taken_.push_back(blocks);
  }

  // Any part of something that was taken.
  Blocks give_up(SeededRandom& random) {
    std::swap(*random.pick(taken_), taken_.back());
    Blocks blocks = taken_.back();
    taken_.pop_back();
    if (blocks.length() > 1 && random.one_in(2)) {
      const BlockAddress middle = blocks.begin + 1 + random.below(blocks.length() - 1);
      taken_.push_back({middle, std::exchange(blocks.end, middle)});
    }
    mark(blocks, false);
    return blocks;
  }

  [[nodiscard]] bool has_taken() const { return !taken_.empty(); }

  // The trees must hold exactly the runs of blocks that neither we nor they are using.
  size_t expect_matches(mds::FreeSpace& space, mds::Transaction& transaction) const {
    std::vector<bool> used = used_;
    size_t nodes = 0;
    const auto borrow = [&](Location node) {
      EXPECT_FALSE(used[node.block.value]) << describe(node);
      used[node.block.value] = true;
      ++nodes;
    };
    must(space.by_start().check(borrow));
    must(space.by_length().check(borrow));
    const size_t tree_nodes = nodes;
    for (const auto& spare : must(mds::FreeList(transaction, kAg).entries()))
      borrow({kAg, spare.block});
    std::vector<Blocks> runs;
    for (BlockAddress at = kDataArea.begin; at < kDataArea.end; at = at + 1) {
      if (used[at.value]) continue;
      if (runs.empty() || runs.back().end != at) runs.push_back({at, at});
      runs.back().end = at + 1;
    }
    EXPECT_TRUE(extents_of(space.by_start()) == runs);
    EXPECT_TRUE(extents_of(space.by_length()) == runs);
    EXPECT_EQ(must(space.free_rows()), kDataArea.length() - std::ranges::count(used_, true));
    return tree_nodes;
  }

 private:
  void mark(Blocks blocks, bool used) {
    ASSERT_EQ(blocks.intersect(kDataArea), blocks);
    for (uint64_t at = blocks.begin.value; at < blocks.end.value; ++at) {
      EXPECT_NE(used_[at], used) << "block " << at;
      used_[at] = used;
    }
  }

  std::vector<bool> used_ = std::vector<bool>(kAgBlocks);
  std::vector<Blocks> taken_;
};

Blocks take_somehow(mds::FreeSpace& space, SeededRandom& random) {
  const uint64_t length = random.any_scale(3);
  if (random.one_in(4)) return must(space.take_at(BlockAddress(random.below(kAgBlocks)), length));
  const Blocks fit = must(space.take_best_fit(length));
  EXPECT_TRUE(fit.empty() || fit.length() == length);
  return fit.empty() ? must(space.take_longest(length)) : fit;
}

class AllocatorProperty : public testing::TestWithParam<uint64_t> {};

TEST_P(AllocatorProperty, MatchesABitmapFromEmptyToFullAndBack) {
  Cluster::run({.seed = GetParam(), .ags = 1}, [](Cluster& cluster) {
    mds::Store& store = must(cluster.open())->store();
    with_space(store, [](mds::FreeSpace& space, auto& /*transaction*/) {
      must(space.format(/*node_bytes=*/200));
      must(space.release(kDataArea));
    });
    BitmapModel model;
    size_t most_nodes = 0;
    bool filling = true;
    for (int round = 0; filling || model.has_taken(); ++round) {
      with_space(store, [&](mds::FreeSpace& space, mds::Transaction& transaction) {
        for (int step = 0; step < 16; ++step) {
          if (model.has_taken() && cluster.random.one_in(5) == filling) {
            must(space.release(model.give_up(cluster.random)));
          } else {
            model.take(take_somehow(space, cluster.random));
          }
          if (!must(space.by_start().first()).valid()) filling = false;
        }
        if (round % 16 == 0) {
          most_nodes = std::max(most_nodes, model.expect_matches(space, transaction));
        }
      });
    }
    with_space(store,
               [&](auto& space, auto& transaction) { model.expect_matches(space, transaction); });
    EXPECT_GT(most_nodes, 200);  // With six records to a node, that is four levels.
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, AllocatorProperty, seeds(4), testing::PrintToStringParamName());

TEST(FreeSpace, FreeingBetweenTwoFreeExtentsMergesAllThree) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    with_space(must(cluster.open())->store(), [](mds::FreeSpace& space, auto& /*transaction*/) {
      const Blocks first = must(space.take_best_fit(10));
      const Blocks second = must(space.take_at(first.end, 10));
      must(space.release(first));
      EXPECT_EQ(extents_of(space.by_start()).size(), 2);
      must(space.release(second));
      EXPECT_THAT(extents_of(space.by_length()), testing::ElementsAre(kDataArea));
    });
  });
}

TEST(FreeSpace, BestFitTakesTheShortestExtentThatIsLongEnoughAndFreeingTwiceIsRefused) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    with_space(must(cluster.open())->store(), [](mds::FreeSpace& space, auto& /*transaction*/) {
      const BlockAddress start = must(space.take_best_fit(100)).begin;
      for (const auto& [offset, length] : {std::pair(0, 20), {21, 5}, {27, 8}}) {
        must(space.release(Blocks::of(start + offset, length)));
      }
      EXPECT_EQ(must(space.take_best_fit(8)).begin, start + 27);
      EXPECT_EQ(code_of(space.release(Blocks::of(start + 19, 2))), EIO);
      must(space.release(Blocks::of(start + 20, 1)));
      must(space.release({start + 26, start + 100}));
    });
  });
}

}  // namespace
}  // namespace sanfs::test
