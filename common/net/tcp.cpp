#include "common/net/tcp.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include "common/base/descriptor.h"
#include "common/base/log.h"

namespace sanfs {
namespace {

constexpr int kConnectRetries = 2;  // About seven seconds.

// A peer whose host has vanished is noticed after about half a minute.
constexpr int kKeepAliveSeconds = 10;
constexpr int kSilenceLimitMs = 30'000;

void set_option(const Descriptor& socket, int level, int name, int value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof(value));
}

// One end of a socket, by way of getsockname or getpeername.
Address end_of(const Descriptor& socket, decltype(::getsockname) get_name) {
  sockaddr_storage storage{};
  auto* name = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof(storage);
  get_name(socket.get(), name, &length);
  return Address::of(*name);
}

void allow_many_connections() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

// The first socket for `address` on which `start` returns 0 rather than an error code.
Result<Descriptor> open_socket(HostLoop& loop, const Address& address, std::string_view verb,
                               absl::FunctionRef<int(const Descriptor&, const addrinfo&)> start) {
  const auto options = TRY(address.resolve(loop));
  int error = 0;
  for (const addrinfo* option = options.get(); option != nullptr; option = option->ai_next) {
    Descriptor socket(::socket(option->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    error = socket ? start(socket, *option) : errno;
    if (error == 0) return socket;
  }
  return fail_system(error, fmt::format("cannot {} {}", verb, address.text()));
}

class TcpStream final : public Stream {
 public:
  TcpStream(HostLoop& loop, Descriptor socket)
      : loop_(loop), socket_(std::move(socket)), peer_(end_of(socket_, ::getpeername).text()) {
    set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
    set_option(socket_, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveSeconds);
    set_option(socket_, IPPROTO_TCP, TCP_USER_TIMEOUT, kSilenceLimitMs);
  }

  Result<size_t> read(MutableBytes into) override {
    return checked(loop_.receive(socket_.get(), into));
  }

  Status write(Bytes bytes) override {
    while (!bytes.empty()) {
      bytes = bytes.subspan(TRY(checked(loop_.send(socket_.get(), bytes))));
    }
    return {};
  }

  void close() override { ::shutdown(socket_.get(), SHUT_RDWR); }
  [[nodiscard]] std::string peer() const override { return peer_; }

 private:
  [[nodiscard]] Result<size_t> checked(int result) const {
    if (result > 0) return result;
    if (result == 0) return fail(ECONNRESET, "{} closed the connection", peer_);
    return fail_system(-result, "lost the connection to " + peer_);
  }

  HostLoop& loop_;
  Descriptor socket_;
  std::string peer_;
};

class TcpListener final : public Listener {
 public:
  TcpListener(HostLoop& loop, Descriptor socket) : loop_(loop), socket_(std::move(socket)) {}

  Result<std::unique_ptr<Stream>> accept() override {
    while (true) {
      const int result = loop_.accept(socket_.get());
      if (result >= 0) return std::make_unique<TcpStream>(loop_, Descriptor(result));
      if (closed_) return fail(ECANCELED);
      log::warning("{}", fail_system(-result, "cannot accept a connection").error().text());
      loop_.sleep(100ms);  // Descriptors or memory have run out, and will come back.
    }
  }

  void close() override {
    closed_ = true;
    ::shutdown(socket_.get(), SHUT_RDWR);
  }

 private:
  HostLoop& loop_;
  Descriptor socket_;
  bool closed_ = false;
};

}  // namespace

Result<std::unique_ptr<Stream>> connect_tcp(HostLoop& loop, const Address& address) {
  const auto connect = [&](const Descriptor& socket, const addrinfo& to) {
    set_option(socket, IPPROTO_TCP, TCP_SYNCNT, kConnectRetries);
    return -loop.connect(socket.get(), to.ai_addr, to.ai_addrlen);
  };
  Descriptor socket = TRY(open_socket(loop, address, "connect to", connect));
  return std::make_unique<TcpStream>(loop, std::move(socket));
}

Result<std::unique_ptr<Listener>> listen_tcp(HostLoop& loop, Address& address) {
  const auto listen = [](const Descriptor& socket, const addrinfo& on) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    const bool listening = ::bind(socket.get(), on.ai_addr, on.ai_addrlen) == 0 &&
                           ::listen(socket.get(), SOMAXCONN) == 0;
    return listening ? 0 : errno;
  };
  Descriptor socket = TRY(open_socket(loop, address, "listen on", listen));
  address.port = end_of(socket, ::getsockname).port;
  allow_many_connections();
  return std::make_unique<TcpListener>(loop, std::move(socket));
}

}  // namespace sanfs
