#pragma once

#include <netdb.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace sanfs {

class HostLoop;

inline constexpr uint16_t kDefaultMdsPort = 7410;

struct Address {
  std::string host;
  uint16_t port = kDefaultMdsPort;

  // "HOST", "HOST:PORT" or "[IPV6]:PORT".
  static Result<Address> parse(std::string_view text, uint16_t default_port = kDefaultMdsPort);

  // The same, separated by commas.
  static Result<std::vector<Address>> parse_list(std::string_view text);

  static Address of(const sockaddr& name);

  using Resolved = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;
  // This blocks the thread while a name server is silent. The second only suspends the fiber.
  [[nodiscard]] Result<Resolved> resolve() const;
  [[nodiscard]] Result<Resolved> resolve(HostLoop& loop) const;
  // The address of this host that a connection to there would come from, with port 0.
  [[nodiscard]] Result<Address> source() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
};

}  // namespace sanfs
