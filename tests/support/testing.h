#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "common/base/random.h"
#include "common/base/result.h"

namespace sanfs::test {

// The value of a step that the test cannot go on without.
template <class T>
T must(Result<T> result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!result) {
    ADD_FAILURE_AT(file, line) << result.error().text();
    std::abort();
  }
  return unwrap(std::move(result));
}

// Zero if there is no error.
template <class T>
int code_of(const Result<T>& result) {
  return result ? 0 : result.error().code;
}

template <class T>
std::string message_of(const Result<T>& result) {
  return result ? "no error" : result.error().text();
}

class SeededRandom final : public Random {
 public:
  explicit SeededRandom(uint64_t seed) : engine_(seed) {}

  void fill(MutableBytes bytes) override {
    for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
      const uint64_t word = engine_();
      std::memcpy(&bytes[at], &word, std::min(sizeof(word), bytes.size() - at));
    }
  }

  uint64_t below(uint64_t bound) { return engine_() % bound; }
  bool one_in(uint64_t count) { return below(count) == 0; }

  // At least 1 and at most 2^`bits`, with each order of magnitude as likely as the next.
  uint64_t any_scale(unsigned bits) { return 1 + below(uint64_t{1} << below(bits + 1)); }

  template <class Items>
  auto pick(Items& items) {
    return std::next(items.begin(), static_cast<ptrdiff_t>(below(items.size())));
  }

  std::string text(size_t length) {
    std::string bytes(length, '\0');
    fill(std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }

 private:
  std::mt19937_64 engine_;
};

// 1 to `count`, or to SANFS_SEEDS for a soak.
inline auto seeds(uint64_t count) {
  const char* soak = std::getenv("SANFS_SEEDS");
  return testing::Range<uint64_t>(1, 1 + (soak != nullptr ? std::stoull(soak) : count));
}

}  // namespace sanfs::test
