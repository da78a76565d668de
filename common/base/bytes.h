#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <boost/integer.hpp>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sanfs {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;
using ByteVector = std::vector<std::byte>;

// A big-endian, unaligned field. Structures made of these have no hidden padding, and sort with
// memcmp in the order of their fields.
template <class T>
class Big {
  using Bits = boost::uint_t<8 * sizeof(T)>::exact;
  using Storage = std::array<std::byte, sizeof(T)>;

 public:
  constexpr Big() = default;
  Big(T value)  // NOLINT(google-explicit-constructor)
      : bytes_(std::bit_cast<Storage>(boost::endian::native_to_big(std::bit_cast<Bits>(value)))) {}

  [[nodiscard]] T get() const {
    return std::bit_cast<T>(boost::endian::big_to_native(std::bit_cast<Bits>(bytes_)));
  }
  operator T() const { return get(); }  // NOLINT(google-explicit-constructor)

  Big& operator+=(uint64_t amount) { return *this = static_cast<T>(get() + amount); }
  Big& operator-=(uint64_t amount) { return *this = static_cast<T>(get() - amount); }

 private:
  Storage bytes_{};
};

// A structure whose bytes in memory are its bytes on a disk or on the wire.
template <class T>
concept Packed = std::is_trivially_copyable_v<T> && alignof(T) == 1;

template <Packed T>
Bytes packed_bytes(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <Packed T>
MutableBytes packed_room(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

inline Bytes text_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline void append(ByteVector& to, Bytes bytes) {
  const size_t at = to.size();
  to.resize(at + bytes.size());
  std::ranges::copy(bytes, to.data() + at);
}

// Up to `most` bytes from `at` on.
template <class Span>
Span piece_of(Span bytes, size_t at, size_t most) {
  return bytes.subspan(at, std::min(most, bytes.size() - at));
}

// Views the front of `bytes`, which the caller knows to be long enough.
template <Packed T>
const T& view_as(Bytes bytes) {
  return *reinterpret_cast<const T*>(bytes.first(sizeof(T)).data());
}

template <Packed T>
T& edit_as(MutableBytes bytes) {
  return *reinterpret_cast<T*>(bytes.first(sizeof(T)).data());
}

// Takes a T off the front of bytes that may be too short. Null if they are.
template <Packed T>
const T* consume(Bytes& bytes) {
  if (bytes.size() < sizeof(T)) return nullptr;
  const T* value = &view_as<T>(bytes);
  bytes = bytes.subspan(sizeof(T));
  return value;
}

// Text in a field of fixed size, cut to fit and padded with zeros.
template <size_t kSize>
class FixedText {
 public:
  FixedText() = default;
  explicit FixedText(std::string_view text) { text.copy(letters_.data(), kSize); }

  [[nodiscard]] std::string_view get() const {
    return {letters_.begin(), std::ranges::find(letters_, '\0')};
  }

 private:
  std::array<char, kSize> letters_{};
};

}  // namespace sanfs
