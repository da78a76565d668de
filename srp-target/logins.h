#pragma once

#include <list>

#include "common/base/random.h"
#include "srp-target/scsi/unit.h"

namespace sanfs::target {

// Decides who may log in, and serves those who do.
//
// An initiator is admitted by a ticket, which only those with the cluster key can get, or else
// because some volume is granted to its GUID. Unless it asks for one more channel, its login ends
// the channels that it had, and is answered only when their last write has ended.
class Logins {
 public:
  static constexpr size_t kMostChannels = 16384;

  struct Ticket {
    srp::PortId secret;
    uint64_t proof = 0;
    uint64_t volume = 0;
    Instant expires_at;
  };

  Logins(Loop& loop, Random& random, Units& units) : loop_(loop), random_(random), units_(units) {}

  Ticket issue_ticket(uint64_t volume);
  // Returns when the link and its commands have ended.
  void serve(Link& link);
  void end_all();

 private:
  struct Channel {
    Link* link;
    NexusId nexus;
    bool is_superseded = false;
  };

  std::expected<Ticket, srp::Rejection> admit(const srp::Login& login, const std::string& peer);
  void drop_expired_tickets();
  void serve_admitted(Link& link, const srp::Login& login, const Ticket& ticket);
  Error converse(const Channel& channel, const srp::Login& login, const Ticket& ticket,
                 uint8_t flags);

  Loop& loop_;
  Random& random_;
  Units& units_;
  BufferPool buffers_;
  std::list<Ticket> tickets_;  // The oldest first.
  std::list<Channel> channels_;
  Condition channel_ended_;
  bool has_ended_ = false;
};

}  // namespace sanfs::target
