#include "client/pool/shelf.h"

#include <gmock/gmock.h>

#include "tests/support/process.h"
#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

using client::BlockHeader;
using client::Shelf;

// One shelf, whose masters have nowhere to go.
struct LoneShelf {
  LoneShelf(Loop& loop, uint64_t lent_bytes)
      : region(Shelf::region_bytes(lent_bytes)), shelf(loop, MemberId{1}, region) {}

  Master keep(std::string_view data) {
    const BlockName name{InodeNumber{++count}, {}, static_cast<uint32_t>(data.size()), count};
    return {name, shelf.keep_master(name, text_bytes(data), [&](const Shelf::Outgoing& old) {
              shelf.forward(old.master.place.slot, {});
            })};
  }

  Result<std::string> read(Master master) {
    std::string data(master.name.length, '\0');
    TRY(read_block(shelf, master, {}, std::as_writable_bytes(std::span(data))));
    return data;
  }

  [[nodiscard]] wire::PoolMember::Figures figures() const {
    wire::PoolMember::Figures figures;
    shelf.describe(figures);
    return figures;
  }

  ByteVector region;
  Shelf shelf;
  uint64_t count = 0;
};

TEST(Shelf, WastesLittleOfWhatIsLentOnMixedSizes) {
  simulate([](Loop& loop) {
    constexpr uint64_t kLentBytes = 32 * kMiB;
    SeededRandom random(1);
    const std::string data = random.text(kPoolBlockBytes);
    LoneShelf lone(loop, kLentBytes);
    // Small ones, all kinds, and then large ones, so that each has to take the others' place.
    for (const auto& [least, bits] : {std::pair(4 * kKiB, 16U), {kKiB, 20U}, {512 * kKiB, 19U}}) {
      double sum = 0;
      int samples = 0;
      for (uint64_t kept = 0; kept < 4 * kLentBytes; loop.sleep(1us)) {
        const Master master =
            lone.keep(std::string_view(data).substr(0, least + random.any_scale(bits)));
        ASSERT_TRUE(master.place.exists());
        kept += master.name.length;
        if (kept < 2 * kLentBytes) continue;
        sum += static_cast<double>(lone.figures().master_bytes()) / kLentBytes;
        ++samples;
      }
      EXPECT_GT(sum / samples, 0.85) << least;
      testing::Test::RecordProperty(fmt::format("used_from_{}", least),
                                    std::to_string(sum / samples));
    }
  });
}

TEST(Shelf, ASecondaryNeverPushesAMasterOut) {
  simulate([](Loop& loop) {
    LoneShelf lone(loop, 4 * kMiB);
    const std::string data(kMiB, 'x');
    const std::array masters{lone.keep(data), lone.keep(data)};
    for (uint64_t version = 10; version < 20; ++version)
      lone.shelf.keep_secondary({InodeNumber{version}, {}, kMiB, version}, text_bytes(data));
    EXPECT_EQ(lone.figures().secondaries(), 1);
    lone.keep(data);
    EXPECT_EQ(lone.figures().secondaries(), 0);
    for (const Master& master : masters) EXPECT_TRUE(must(lone.read(master)) == data);
  });
}

TEST(Shelf, AStrayWriteAnywhereIsNeverReadAsData) {
  simulate([](Loop& loop) {
    LoneShelf lone(loop, 4 * kMiB);
    const std::string data = SeededRandom(1).text(kBlockBytes + 100);
    const Master master = lone.keep(data);
    const auto flips_are_caught = [&](uint64_t begin, uint64_t length) {
      for (uint64_t at = begin; at < begin + length; ++at) {
        lone.region[at] ^= std::byte{4};
        EXPECT_FALSE(lone.read(master)) << at;
        lone.region[at] ^= std::byte{4};
      }
    };
    flips_are_caught(master.place.offset, client::body_bytes(data.size()));
    flips_are_caught(BlockHeader::offset_of(master.place.slot) + offsetof(BlockHeader, label),
                     sizeof(client::BlockLabel));
    EXPECT_EQ(must(lone.read(master)), data);
  });
}

TEST(Shelf, ABlockThatStaysLockedIsNotReadAndKeepsNoRoom) {
  simulate([](Loop& loop) {
    LoneShelf lone(loop, 4 * kMiB);
    const std::string data(kMiB, 'x');
    const Master master = lone.keep(data);
    const uint64_t usable = BlockHeader::state_of(master.name, BlockHeader::kUsableMaster);
    must(lone.shelf.compare_and_swap(BlockHeader::offset_of(master.place.slot), usable,
                                     usable | BlockHeader::kLocked));
    EXPECT_EQ(code_of(lone.read(master)), EBUSY);
    const std::array later{lone.keep(data), lone.keep(data), lone.keep(data)};
    EXPECT_EQ(code_of(lone.read(master)), ENOENT);
    for (const Master& other : later) EXPECT_TRUE(lone.read(other));
  });
}

}  // namespace
}  // namespace sanfs::test
