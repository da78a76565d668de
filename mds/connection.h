#pragma once

#include <deque>

#include "mds/ops/call.h"

namespace sanfs::mds {

// One client's or tool's connection. Each request gets a fiber. They start in order, and so do
// their first transactions.
class Connection {
 public:
  static constexpr size_t kMostRequestsInFlight = 16384;
  static constexpr Duration kLongestToolSilence = 60s;

  Connection(Services& services, std::unique_ptr<Stream> stream);

  // Returns when the connection and its last request have ended.
  void serve();
  void close() { channel_.close(); }

 private:
  struct Deferred {
    MessageKind kind{};
    uint64_t call = 0;
    std::string body;

    [[nodiscard]] Frame frame() const { return {kind, call, text_bytes(body)}; }
  };

  Status take(const Frame& frame);
  Status renew(wire::Renew notice);
  Status defer(const Frame& frame);
  Status drain();
  Status replay();
  Deferred take_deferred();
  Status dispatch(const Frame& frame);
  Status take_notice(const Frame& frame);
  void cancel_lock(uint64_t ticket);
  template <class Request>
  Status start(const Frame& frame);
  template <class Notice>
  Status start_applying(const Frame& frame, Status (*apply)(Call&, const Notice&));
  void confirm_later();
  void drop_if_silent();
  void give_up();
  void end();

  Services& services_;
  Channel channel_;
  Peer peer_;
  Instant heard_at_;
  // Messages wait here behind a long log, and until all of a returning client's replay has come.
  std::deque<Deferred> deferred_;
  uint64_t deferred_bytes_ = 0;
  Chore confirmer_;
  Chore watchdog_;
  TaskGroup logs_;
  TaskGroup requests_;
  TaskGroup drainer_;
};

}  // namespace sanfs::mds
