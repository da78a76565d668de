#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace sanfs {

inline constexpr uint16_t kDefaultMdsPort = 7410;

struct Address {
  std::string host;
  uint16_t port = kDefaultMdsPort;

  // "HOST", "HOST:PORT" or "[IPV6]:PORT".
  static Result<Address> parse(std::string_view text);

  // The same, separated by commas.
  static Result<std::vector<Address>> parse_list(std::string_view text);

  [[nodiscard]] std::string text() const;
};

}  // namespace sanfs
