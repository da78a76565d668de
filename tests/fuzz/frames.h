#pragma once

// What the targets that speak the protocol share.

#include "tests/fuzz/fuzz.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace sanfs::test {

// The input gives each frame a byte of kind, of call and of length, so that most of it is body.
// Whatever is left over follows as it is.
inline ByteVector frames_of(Bytes input) {
  ByteVector frames;
  while (input.size() >= 3 && input.size() - 3 >= static_cast<size_t>(input[2])) {
    const auto& [kind, call, length] = *consume<std::array<uint8_t, 3>>(input);
    append(frames, packed_bytes(Big<uint32_t>(length)));
    append(frames, packed_bytes(Big<uint32_t>(kind)));
    append(frames, packed_bytes(Big<uint64_t>(call)));
    append(frames, input.first(length));
    input = input.subspan(length);
  }
  append(frames, input);
  return frames;
}

// Well-formed protobuf of no particular type, with numbers that are likely to mean something.
inline std::string random_message(SeededRandom& random, int depth) {
  constexpr uint64_t kVarint = 0;
  constexpr uint64_t kDelimited = 2;
  std::string body;
  const auto put = [&](uint64_t value) {
    for (; value >= 0x80; value >>= 7) body += static_cast<char>(value | 0x80);
    body += static_cast<char>(value);
  };
  // A parser skips whichever form does not suit the field.
  for (uint64_t count = random.any_scale(3); count > 0; --count) {
    const uint64_t field = random.any_scale(4);
    put((field << 3) | kVarint);
    put(random.one_in(20) ? -random.any_scale(63)
                          : random.any_scale(random.one_in(4) ? 16 : 5) - 1);
    if (depth == 0 || random.one_in(3)) continue;
    const std::string inner =
        random.one_in(4) ? std::to_string(random.below(8)) : random_message(random, depth - 1);
    put((field << 3) | kDelimited);
    put(inner.size());
    body += inner;
  }
  return body;
}

}  // namespace sanfs::test

// Blind changes seldom make a message, so every other input gets a new one in front.
// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
#define SANFS_NUMBER(Name, number) number,
  constexpr std::array kKinds{SANFS_REQUESTS(SANFS_NUMBER) SANFS_NOTICES(SANFS_NUMBER)};
#undef SANFS_NUMBER
  sanfs::test::SeededRandom random(seed);
  const std::string body = random_message(random, 3);
  const std::string frame = std::string{static_cast<char>(*random.pick(kKinds)),
                                        random.next<char>(), static_cast<char>(body.size())} +
                            body;
  if (random.one_in(2) || body.size() > UINT8_MAX || size + frame.size() > most) {
    return LLVMFuzzerMutate(data, size, most);
  }
  std::memmove(data + frame.size(), data, size);
  std::ranges::copy(frame, data);
  return size + frame.size();
}
