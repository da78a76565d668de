#pragma once

#include <rdma/rdma_cma.h>

#include <deque>
#include <optional>

#include "common/base/bytes.h"
#include "common/io/watcher.h"
#include "common/net/address.h"

namespace sanfs {

// Owns what a C library has made.
template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
template <class T, auto kDestroy>
using Owned = std::unique_ptr<T, Destroyer<kDestroy>>;

using CmId = Owned<rdma_cm_id, rdma_destroy_id>;

// An id of the RDMA connection manager, and its events.
class Endpoint {
 public:
  struct Event {
    rdma_cm_event_type type{};
    ByteVector greeting;
    CmId caller;  // Of a request to connect.
  };

  // A new id, or else one that a listener was given.
  static Result<std::unique_ptr<Endpoint>> open(HostLoop& loop, CmId caller = {});
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  [[nodiscard]] rdma_cm_id* id() const { return id_.get(); }
  // Fails if none comes in time, or after `close`.
  Result<Event> next_event(Duration patience);
  void close();

 private:
  using EventChannel = Owned<rdma_event_channel, rdma_destroy_event_channel>;

  Endpoint(HostLoop& loop, EventChannel channel, CmId id);
  void take_events();

  HostLoop& loop_;
  EventChannel channel_;
  CmId id_;
  std::deque<Event> events_;
  bool closed_ = false;
  Condition changed_;
  std::optional<Watcher> watcher_;
};

// For a call that returns -1 and sets errno.
Status check_rdma(int result, std::string_view what);

}  // namespace sanfs
