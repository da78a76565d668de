#pragma once

#include <absl/functional/function_ref.h>
#include <gmock/gmock.h>

#include <ranges>

#include "common/io/buffer.h"
#include "tests/support/testing.h"

namespace sanfs::test {

// Writes numbered versions to blocks, and knows which each may hold. One call uses a block at a
// time.
class BlockModel {
 public:
  using Read = absl::FunctionRef<Status(uint64_t first, MutableBytes)>;
  using Write = absl::FunctionRef<Status(uint64_t first, Bytes)>;

  explicit BlockModel(uint64_t blocks) : blocks_(blocks) {}

  Status write(uint64_t first, uint64_t count, Write write) {
    const Buffer buffer = Buffer::allocate(count * kBlockBytes);
    const uint64_t version = ++last_version_;
    for (uint64_t index = 0; index < count; ++index) {
      std::ranges::fill(words_of(buffer, index), ((first + index) << 32) | version);
      blocks_[first + index].possible.push_back(version);
    }
    TRY(write(first, buffer.first(count * kBlockBytes)));
    for (uint64_t index = 0; index < count; ++index) blocks_[first + index].current = version;
    return {};
  }

  Status check(uint64_t first, uint64_t count, Read read) {
    const Buffer buffer = Buffer::allocate(count * kBlockBytes);
    TRY(read(first, buffer.first(count * kBlockBytes)));
    for (uint64_t index = 0; index < count && !testing::Test::HasFailure(); ++index) {
      check_block(first + index, words_of(buffer, index));
    }
    return {};
  }

  Status flush(absl::FunctionRef<Status()> flush) {
    const auto before =
        blocks_ | std::views::transform(&State::current) | std::ranges::to<std::vector>();
    TRY(flush());
    for (const auto& [block, flushed] : std::views::zip(blocks_, before))
      std::erase_if(block.possible,
                    [&](uint64_t version) { return version < flushed.value_or(0); });
    return {};
  }

  // From now on, a block may hold any version since its last flush, until it is seen.
  void crash() {
    for (State& block : blocks_) {
      if (block.possible.size() > 1) block.current.reset();
    }
  }

 private:
  struct State {
    std::optional<uint64_t> current = 0;
    std::vector<uint64_t> possible{0};
  };

  static std::span<uint64_t> words_of(const Buffer& buffer, uint64_t index) {
    return {reinterpret_cast<uint64_t*>(buffer.data() + (index * kBlockBytes)),
            kBlockBytes / sizeof(uint64_t)};
  }

  void check_block(uint64_t number, std::span<const uint64_t> words) {
    State& block = blocks_[number];
    const auto version_in = [&](uint64_t word) { return word == 0 ? 0 : word - (number << 32); };
    const uint64_t version = version_in(words.front());
    const bool is_whole =
        std::memcmp(words.data(), words.data() + 1, words.size_bytes() - sizeof(uint64_t)) == 0;
    if (block.current) {
      EXPECT_TRUE(is_whole && version == *block.current)
          << "block " << number << " has " << version << ", not " << *block.current;
      return;
    }
    for (size_t sector = 0; sector < words.size(); sector += 64)
      EXPECT_THAT(block.possible, testing::Contains(version_in(words[sector])))
          << "block " << number;
    if (is_whole) block.current = version;
  }

  std::vector<State> blocks_;
  uint64_t last_version_ = 0;
};

}  // namespace sanfs::test
