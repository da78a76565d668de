#pragma once

#include <array>
#include <string>

#include "common/base/bytes.h"

namespace sanfs {

class Random {
 public:
  virtual ~Random() = default;
  virtual void fill(MutableBytes bytes) = 0;

  template <class T>
  T next() {
    T value{};
    fill(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
};

// The kernel's generator, fit for keys.
class SystemRandom final : public Random {
 public:
  void fill(MutableBytes bytes) override;
};

// Names a filesystem or a device for good.
struct UniqueId {
  std::array<std::byte, 16> bytes{};

  [[nodiscard]] std::string text() const;
  bool operator==(const UniqueId&) const = default;
};

}  // namespace sanfs
