#include <numeric>

#include "common/base/hash.h"
#include "common/base/range_map.h"
#include "common/base/text.h"
#include "common/format/striping.h"
#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

TEST(Text, SizesReadAsPeopleWriteThem) {
  for (const char* text : {"4G", "4g", "4GiB", "4 GB", "4096M", " 4194304k "}) {
    EXPECT_EQ(must(parse_size(text)), 4 * kGiB) << text;
  }
  EXPECT_EQ(must(parse_size("1.5T")), 1536 * kGiB);
  for (const char* text : {"", "G", "-1G", "4X", "4GG", "1,5G", "nan", "1e3", "9999999P"}) {
    EXPECT_EQ(code_of(parse_size(text)), EINVAL) << text;
  }
}

TEST(Text, ControlCharactersAreSpelledOut) { EXPECT_EQ(printable("a\nb\x1b"), "a\\x0ab\\x1b"); }

// Both are part of the disk format. The values are the algorithms' published check values.
TEST(Hash, MatchesTheStandards) {
  EXPECT_EQ(crc32c(text_bytes("123456789")), 0xe3069283);
  HashKey key;
  for (size_t index = 0; index < key.size(); ++index) key.at(index) = static_cast<std::byte>(index);
  EXPECT_EQ(keyed_hash(key, Bytes(key).first(15)), 0xa129ca6149be45e5);
}

TEST(RangeMap, BehavesAsAnArrayAndMergesWhatContinues) {
  SeededRandom random(1);
  RangeMap<FileBlock, BlockAddress> map;
  std::vector<uint64_t> model(64);  // Zero where there is no value.
  for (int step = 0; step < 2000; ++step) {
    const auto range = BlockRange::of(FileBlock(random.below(48)), random.below(16));
    const uint64_t shift = 100 * random.below(3);
    shift == 0 ? map.erase(range) : map.assign(range, BlockAddress(shift + range.begin.value));
    for (uint64_t at = range.begin.value; at < range.end.value; ++at) {
      model[at] = shift == 0 ? 0 : shift + at;
    }
    std::vector<uint64_t> found(model.size());
    for (const auto& [part, value] : map.find()) {
      EXPECT_TRUE(part.begin.value == 0 || found[part.begin.value - 1] + 1 != value.value);
      std::iota(&found[part.begin.value], &found[part.end.value], value.value);
    }
    ASSERT_EQ(found, model);
    ASSERT_EQ(map.total_length(), model.size() - std::ranges::count(model, 0));
  }
}

TEST(Striping, AFileOfAnySizeFillsEachColumnFromItsStart) {
  const Striping striping{.unit_blocks = 4, .columns = 3};
  for (uint64_t blocks = 0; blocks < 40; ++blocks) {
    RangeMap<LayoutBlock> covered;
    for (const auto& piece : striping.split({FileBlock(0), FileBlock(blocks)})) {
      covered.assign(piece.range);
    }
    EXPECT_EQ(covered.total_length(), blocks);
    for (uint32_t column = 0; column < striping.columns; ++column) {
      EXPECT_TRUE(covered.gaps(striping.within(column, blocks * kBlockBytes)).empty());
      EXPECT_TRUE(covered.find(striping.beyond(column, blocks * kBlockBytes)).empty());
    }
  }
}

}  // namespace
}  // namespace sanfs::test
