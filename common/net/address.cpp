#include "common/net/address.h"

#include <charconv>

#include "common/base/text.h"

namespace sanfs {

Result<Address> Address::parse(std::string_view text) {
  const auto invalid = fail(EINVAL, "'{}' is not an address; write HOST or HOST:PORT", text);
  const bool bracketed = text.starts_with('[');
  const size_t host_end = std::min(text.find(bracketed ? ']' : ':'), text.size());
  if (bracketed && host_end == text.size()) return invalid;
  Address address{std::string(text.substr(0, host_end).substr(bracketed ? 1 : 0))};
  if (address.host.empty() || address.host.find_first_of("/ ") != std::string::npos) return invalid;

  const std::string_view port = text.substr(host_end + (bracketed ? 1 : 0));
  if (port.empty()) return address;
  const auto [end, error] = std::from_chars(port.begin() + 1, port.end(), address.port);
  if (port[0] != ':' || error != std::errc() || end != port.end()) return invalid;
  return address;
}

Result<std::vector<Address>> Address::parse_list(std::string_view text) {
  std::vector<Address> addresses;
  for (const std::string& item : split_list(text)) addresses.push_back(TRY(parse(item)));
  if (addresses.empty()) return fail(EINVAL, "the server's address is missing");
  return addresses;
}

std::string Address::text() const {
  if (host.contains(':')) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

}  // namespace sanfs
