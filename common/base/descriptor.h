#pragma once

#include <unistd.h>

#include <utility>

namespace sanfs {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    // The analyzer thinks that a TRY which returns early destroys what it was to initialise.
    if (number_ >= 0) ::close(number_);  // NOLINT(*.UndefinedBinaryOperatorResult)
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

}  // namespace sanfs
