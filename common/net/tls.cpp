#include "common/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>

#include "common/base/hash.h"
#include "common/io/sync.h"
#include "common/net/tcp.h"

namespace sanfs {
namespace {

constexpr Duration kHandshakePatience = 5s;
// In each direction. Only as much of it is touched as is ever in use at once.
constexpr size_t kBufferBytes = 64 * kKiB;
// OpenSSL copies each record to just past the start of a page, which takes AMD's Zen 3 four times
// as long if it comes from the start of one. A short first record shifts the rest.
constexpr size_t kSkewBytes = kKiB;

using Context = std::shared_ptr<SSL_CTX>;

// What one side of a connection will take. The client names its secret by its fingerprint.
struct Credentials {
  std::vector<Secret> secrets;
  std::vector<Secret> admin_secrets;
  Big<uint64_t> identity;
  bool is_admin = false;
};

Credentials& credentials_of(SSL* ssl) { return *static_cast<Credentials*>(SSL_get_app_data(ssl)); }

SSL_SESSION* session_for(SSL* ssl, const Secret& secret) {
  constexpr std::array<unsigned char, 2> kAes128GcmSha256{0x13, 0x01};
  SSL_SESSION* session = SSL_SESSION_new();
  SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(secret.data()),
                              secret.size());
  SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, kAes128GcmSha256.data()));
  SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION);
  return session;
}

int offer_secret(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** identity, size_t* length,
                 SSL_SESSION** session) {
  Credentials& own = credentials_of(ssl);
  own.identity = fingerprint(own.secrets.front());
  *identity = reinterpret_cast<const unsigned char*>(&own.identity);
  *length = sizeof(own.identity);
  *session = session_for(ssl, own.secrets.front());
  return 1;
}

// OpenSSL takes the first that is found, and then checks that the peer has it.
int find_secret(SSL* ssl, const unsigned char* identity, size_t length, SSL_SESSION** session) {
  Credentials& own = credentials_of(ssl);
  *session = nullptr;
  if (length != sizeof(own.identity)) return 1;
  std::memcpy(&own.identity, identity, length);
  for (const std::vector<Secret>* secrets : {&own.secrets, &own.admin_secrets}) {
    const auto found = std::ranges::find(*secrets, own.identity.get(),
                                         [](const Secret& it) { return fingerprint(it); });
    if (found == secrets->end()) continue;
    own.is_admin = secrets == &own.admin_secrets;
    *session = session_for(ssl, *found);
    break;
  }
  return 1;
}

Context make_context(bool is_client) {
  Context context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  INVARIANT(context != nullptr);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_num_tickets(context.get(), 0);
  // Nothing is trusted, so a server that offers a certificate in place of the key is refused.
  if (is_client) SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_use_session_callback(context.get(), offer_secret);
  SSL_CTX_set_psk_find_session_callback(context.get(), find_secret);
  return context;
}

// OpenSSL works on memory, and this moves the bytes between that memory and the wire.
class TlsStream final : public Stream {
 public:
  TlsStream(Loop& loop, const Context& context, std::unique_ptr<Stream> wire,
            Credentials credentials, void (*set_side)(SSL*))
      : loop_(loop),
        wire_(std::move(wire)),
        credentials_(std::move(credentials)),
        ssl_(SSL_new(context.get()), SSL_free) {
    BIO* inner = nullptr;
    BIO* outer = nullptr;
    INVARIANT(BIO_new_bio_pair(&inner, kBufferBytes, &outer, kBufferBytes) == 1);
    buffers_.reset(outer);
    SSL_set_bio(ssl_.get(), inner, inner);
    SSL_set_app_data(ssl_.get(), &credentials_);
    set_side(ssl_.get());
  }

  Status handshake() {
    bool ended = false;
    bool timed_out = false;
    Condition changed;
    TaskGroup watchdog(loop_);
    watchdog.spawn([&] {
      timed_out = !changed.wait_for(loop_, kHandshakePatience, [&] { return ended; });
      if (timed_out) close();
    });
    Status status = exchange_greetings();
    ended = true;
    changed.notify_all();
    if (timed_out) return fail(ETIMEDOUT, "{} does not answer", peer());
    trusted_ = status.has_value();
    return status;
  }

  Result<size_t> read(MutableBytes into) override {
    if (!trusted_) TRY(handshake());
    while (true) {
      size_t length = 0;
      if (SSL_read_ex(ssl_.get(), into.data(), into.size(), &length) == 1) return length;
      if (!wants(SSL_ERROR_WANT_READ))
        return fail(EPROTO, "{} broke the encrypted connection", peer());
      TRY(receive());
    }
  }

  Status write(Bytes bytes) override {
    TRY(write_part(bytes));
    return send();
  }

  Status write_part(Bytes bytes) override {
    if (!trusted_) return fail(EPROTO, "cannot send to {}", peer());
    if (bytes.size() > SSL3_RT_MAX_PLAIN_LENGTH) {
      TRY(encrypt(bytes.first(kSkewBytes)));
      bytes = bytes.subspan(kSkewBytes);
    }
    return encrypt(bytes);
  }

  void close() override { wire_->close(); }
  [[nodiscard]] std::string peer() const override { return wire_->peer(); }
  [[nodiscard]] bool is_admin() const override { return trusted_ && credentials_.is_admin; }

 private:
  Status encrypt(Bytes bytes) {
    size_t length = 0;
    while (SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &length) != 1) {
      if (!wants(SSL_ERROR_WANT_WRITE)) return fail(EPROTO, "cannot send to {}", peer());
      TRY(send());
    }
    return {};
  }

  Status exchange_greetings() {
    while (true) {
      const bool done = SSL_do_handshake(ssl_.get()) == 1;
      const bool failed = done ? SSL_session_reused(ssl_.get()) != 1 : !wants(SSL_ERROR_WANT_READ);
      Status sent = send();
      if (failed) return fail(EKEYREJECTED, "{} does not have the same cluster key", peer());
      if (done || !sent) return sent;
      TRY(receive());
    }
  }

  // After a call that failed. The error queue is the thread's, so other fibers must not find it.
  bool wants(int what) {
    const bool does = SSL_get_error(ssl_.get(), 0) == what;
    ERR_clear_error();
    return does;
  }

  Status receive() {
    char* room = nullptr;
    const int size = BIO_nwrite0(buffers_.get(), &room);
    const size_t length = TRY(wire_->read(std::as_writable_bytes(std::span(room, size))));
    BIO_nwrite(buffers_.get(), &room, static_cast<int>(length));
    return {};
  }

  Status send() {
    while (BIO_ctrl_pending(buffers_.get()) > 0) {
      char* pending = nullptr;
      const int size = BIO_nread0(buffers_.get(), &pending);
      TRY(wire_->write(std::as_bytes(std::span(pending, size))));
      BIO_nread(buffers_.get(), &pending, size);
    }
    return {};
  }

  Loop& loop_;
  std::unique_ptr<Stream> wire_;
  Credentials credentials_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  bool trusted_ = false;
  std::unique_ptr<BIO, int (*)(BIO*)> buffers_{nullptr, BIO_free};
};

class TlsListener final : public Listener {
 public:
  TlsListener(Loop& loop, std::unique_ptr<Listener> wire, ClusterKey key)
      : loop_(loop), wire_(std::move(wire)), key_(std::move(key)) {}

  Result<std::unique_ptr<Stream>> accept() override {
    auto wire = TRY(wire_->accept());
    key_ = key_.current();
    return std::make_unique<TlsStream>(loop_, context_, std::move(wire),
                                       Credentials{key_.secrets, key_.admin_secrets()},
                                       SSL_set_accept_state);
  }

  void close() override { wire_->close(); }

 private:
  Loop& loop_;
  std::unique_ptr<Listener> wire_;
  ClusterKey key_;
  Context context_ = make_context(/*is_client=*/false);
};

Result<std::unique_ptr<Stream>> connect_with(HostLoop& loop, const Address& address,
                                             const Secret& secret) {
  auto wire = TRY(connect_tcp(loop, address));
  auto stream = std::make_unique<TlsStream>(loop, make_context(/*is_client=*/true), std::move(wire),
                                            Credentials{{secret}}, SSL_set_connect_state);
  TRY(stream->handshake());
  return stream;
}

}  // namespace

std::vector<Dialer> secure_dialers(HostLoop& loop, const std::vector<Address>& addresses,
                                   const std::vector<ClusterKey>& keys, Role role) {
  std::vector<Dialer> dialers;
  dialers.reserve(addresses.size());
  for (const Address& address : addresses) {
    dialers.emplace_back([&loop, address, keys, role] {
      std::vector<Secret> secrets;
      for (const ClusterKey& key : keys) {
        if (role == Role::kAdmin) secrets.append_range(key.admin_secrets());
        secrets.append_range(key.current().secrets);
      }
      Result<std::unique_ptr<Stream>> stream = fail(EKEYREJECTED);
      for (const Secret& secret : secrets) {
        if (!stream && stream.error().code == EKEYREJECTED)
          stream = connect_with(loop, address, secret);
      }
      return stream;
    });
  }
  return dialers;
}

std::unique_ptr<Listener> require_key(Loop& loop, std::unique_ptr<Listener> listener,
                                      const ClusterKey& key) {
  return std::make_unique<TlsListener>(loop, std::move(listener), key);
}

}  // namespace sanfs
