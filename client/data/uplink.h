#pragma once

// This client's line to whichever metadata server is serving, and its lease there.
//
// A call outlives connections: it is sent again on each, until it is answered. The lease is the
// server's promise not to evict this client. While it has lapsed, nothing that is cached may be
// used and no device may be touched, but nothing is given up either, since a server that comes back
// may yet renew it.

#include <map>
#include <set>

#include "common/protocol/channel.h"

namespace sanfs::client {

class Uplink {
 public:
  // Sends what must go before any other message, and returns how far the log has come.
  using Preface = std::move_only_function<uint64_t()>;

  Uplink(Loop& loop, Preface preface) : loop_(loop), preface_(std::move(preface)) {}

  // Any number of fibers may call at once.
  template <class Request>
  Result<typename Request::Reply> call(const Request& request) {
    typename Request::Reply reply;
    TRY(exchange(kind_of(request), request, reply));
    return reply;
  }
  // Without a connection it is lost.
  template <class Notice>
  void notify(const Notice& notice) {
    messages_ = count_messages() + 1;
    if (channel_ != nullptr) channel_->notify(notice);
  }
  // How many have been sent, with any that the preface has been holding back.
  uint64_t count_messages();

  // An error from an eviction until the client joins again, and after `close`.
  [[nodiscard]] const Status& health() const { return health_; }
  [[nodiscard]] bool is_connected() const { return channel_ != nullptr; }
  [[nodiscard]] bool has_lease() const { return is_member() && loop_.now() < lease_ends_; }
  [[nodiscard]] Instant lease_ends() const { return lease_ends_; }
  // For work that is about to begin. Waits through an eviction too.
  Status await_lease();
  // For work that relies on what is held now, and so fails at an eviction.
  Status await_same_lease();
  // Likewise, for a lease that has been renewed since this call.
  Status await_renewal();

  // The rest is for whoever keeps the connection. `catch_up` runs before each call is sent again,
  // with how far the log had come when it was first made.
  void connect(Channel& channel) { channel_ = &channel; }
  void send_again(absl::FunctionRef<void(uint64_t logged)> catch_up);
  Status take_answer(const Frame& frame);
  void disconnect() { channel_ = nullptr; }
  void renew(Instant asked_at, Instant until);

  // Fails the calls that relied on what was held, or may have been carried out. The others wait,
  // but for those that it takes to join, until `end_joining`.
  void on_eviction(const Error& why);
  void begin_joining();
  void end_joining();
  // Fails every call, now and later.
  void close(const Error& why);

 private:
  enum class State : uint8_t { kJoining, kMember, kEvicted, kClosed };
  struct Call {
    MessageKind kind{};
    const google::protobuf::MessageLite& request;
    google::protobuf::MessageLite& reply;
    uint64_t logged = 0;
    Fiber& fiber = this_fiber();
    bool was_sent = false;
    Status status;
  };

  [[nodiscard]] bool is_member() const { return state_ == State::kMember; }
  Status exchange(MessageKind kind, const google::protobuf::MessageLite& request,
                  google::protobuf::MessageLite& reply);
  uint16_t take_slot();
  void send(uint64_t number, Call& call);
  void finish(uint64_t number, Status status);
  void enter(State state, Status health);

  Loop& loop_;
  Preface preface_;
  Channel* channel_ = nullptr;
  State state_ = State::kJoining;
  Status health_;
  Instant renewed_at_;
  Instant lease_ends_;
  uint64_t last_call_ = 0;
  uint64_t messages_ = 0;
  std::map<uint64_t, Call*> calls_;
  uint16_t last_slot_ = 0;
  std::vector<uint16_t> free_slots_;
  Condition changed_;
};

}  // namespace sanfs::client
