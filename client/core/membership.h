#pragma once

// Keeps this client connected, and its lease renewed, for as long as it runs.
//
// When a connection ends or falls silent, every address is tried until one serves. That server
// either takes the client back with all that it holds, or has evicted it. Then the client drops
// everything and joins as a new one.

#include "client/data/uplink.h"
#include "common/io/world.h"

namespace sanfs::client {

class Membership {
 public:
  class Member {
   public:
    virtual ~Member() = default;
    // Called in the order of arrival, and must not wait.
    virtual Status on_notice(const Frame& frame) = 0;
    // Attaches a new client. `earlier` is the id that it was evicted under.
    virtual Status on_welcome(const wire::Hello::Reply& welcome,
                              std::optional<ClientId> earlier) = 0;
    // The calls that were waiting for that have been sent.
    virtual void on_joined() = 0;
    // Connects the uplink and sends what the server lacks, without waiting.
    virtual void on_resume(const wire::Durable& durable, Channel& channel) = 0;
    virtual void on_lapse() = 0;
    // Returns when it holds nothing, and has ended all I/O.
    virtual void on_eviction(const Error& why) = 0;
  };

  Membership(World& world, std::vector<Dialer> servers, Uplink& uplink, Member& member);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() { end(); }

  // Fails if no server takes this client at the first attempt.
  Status join();
  // Closes the uplink. Does not wait.
  void end();

 private:
  void keep_trying(const Dialer& dial);
  Status converse(std::unique_ptr<Stream> stream);
  Result<Frame> receive();
  Result<wire::Hello::Reply> greet();
  void begin_anew(const wire::Hello::Reply& welcome);
  void beat();
  void watch_lease();

  World& world_;
  std::vector<Dialer> servers_;
  Uplink& uplink_;
  Member& member_;
  std::optional<ClientId> id_;
  std::optional<ClientId> earlier_id_;
  std::string filesystem_;
  Channel* channel_ = nullptr;
  size_t silent_beats_ = 0;
  size_t first_failures_ = 0;
  std::optional<Status> first_outcome_;
  bool is_away_ = false;
  bool ended_ = false;
  Condition changed_;
  Mutex conversing_;
  Chore pulse_;
  Chore lease_watch_;
  TaskGroup joining_;
  TaskGroup dialing_;
};

}  // namespace sanfs::client
