#pragma once

#include "mds/ops/call.h"

namespace sanfs::mds {

// One client's or tool's connection. Each request gets a fiber. They start in order, and so do
// their first transactions.
class Connection {
 public:
  static constexpr size_t kMostRequestsInFlight = 16384;

  Connection(Services& services, std::unique_ptr<Stream> stream);

  // Returns when the connection and its last request have ended.
  void serve();
  void close() { channel_.close(); }

 private:
  Status dispatch(const Frame& frame);

  template <class Request>
  Status start(const Frame& frame);

  void take_log(const wire::Log& changes);
  void confirm_log();
  void report(uint64_t call, const Error& error);

  Channel channel_;
  Call call_;
  Chore confirmer_;
  TaskGroup logs_;
  TaskGroup requests_;
};

}  // namespace sanfs::mds
