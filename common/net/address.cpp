#include "common/net/address.h"

#include <charconv>

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/io/side_thread.h"

namespace sanfs {
namespace {

Result<Address::Resolved> look_up(const Address& address, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int status =
      ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &list);
  if (status == 0) return Address::Resolved(list, ::freeaddrinfo);
  return fail(EHOSTUNREACH, "cannot find the host {}: {}", address.host, ::gai_strerror(status));
}

}  // namespace

Result<Address> Address::parse(std::string_view text, uint16_t default_port) {
  auto invalid = fail(EINVAL, "'{}' is not an address; write HOST or HOST:PORT", text);
  const bool bracketed = text.starts_with('[');
  if (text.find_first_not_of("0123456789") == std::string_view::npos) return invalid;
  const size_t host_end = std::min(text.find(bracketed ? ']' : ':'), text.size());
  if (bracketed && host_end == text.size()) return invalid;
  Address address{std::string(text.substr(0, host_end).substr(bracketed ? 1 : 0)), default_port};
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

Address Address::of(const sockaddr& name) {
  std::array<char, NI_MAXHOST> host{"unknown"};
  std::array<char, NI_MAXSERV> port{"0"};
  ::getnameinfo(&name, name.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<uint16_t>(std::stoi(port.data()))};
}

Result<Address::Resolved> Address::resolve() const { return look_up(*this, 0); }

Result<Address::Resolved> Address::resolve(HostLoop& loop) const {
  auto found = look_up(*this, AI_NUMERICHOST);
  if (found) return found;
  run_aside(loop, [&] {
    found = resolve();
    return 0;
  });
  return found;
}

// Connecting a datagram socket only chooses a route.
Result<Address> Address::source() const {
  const auto options = TRY(resolve());
  const Descriptor socket(::socket(options->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* name = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof(storage);
  if (::connect(socket.get(), options->ai_addr, options->ai_addrlen) != 0 ||
      ::getsockname(socket.get(), name, &length) != 0)
    return fail_system(errno, "cannot find a route to " + text());
  return Address{of(*name).host, 0};
}

std::string Address::text() const {
  if (host.contains(':')) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

}  // namespace sanfs
