// The clients of this filesystem, connected or lost.
//
// A client that leaves without a Goodbye may have writes on their way to a device. So it keeps its
// granted space and its right to write until it is provably gone, which the server can see for
// itself on its own host, and which the next mount on the client's host reports otherwise. Clients
// are recorded on the metadata device, so those of an earlier run start out as lost.
#pragma once

#include "common/ag/presence.h"
#include "common/protocol/channel.h"
#include "mds/leases/reaper.h"

namespace sanfs::mds {

class Clients {
 public:
  struct Client {
    Presence presence;
    Channel* channel = nullptr;  // Null once it is lost.
    std::set<AgNumber> reachable;
    bool requests_ended = true;
    bool known_gone = false;
    bool from_earlier_run = false;
    std::set<uint64_t> unanswered;  // Tickets.
  };

  Clients(World& world, Filesystem& filesystem, LeaseTable& leases, Reaper& reaper);

  // Takes up the clients and the nameless inodes that an earlier run left.
  Status recover();

  [[nodiscard]] const std::map<ClientId, Client>& all() const { return clients_; }

  Result<ClientId> admit(Presence presence, Channel& channel);
  Status attach(ClientId id, const std::set<AgNumber>& ags, uint64_t claim_scope);

  // The client's connection has ended, and then its last request has.
  void on_disconnect(ClientId id);
  void on_requests_ended(ClientId id);

  // On its own word, or on that of a client on its host.
  void mark_gone(ClientId id);

  // Gives back all that is held by the lost clients that are gone.
  void sweep();

  template <class Notice>
  void notify(ClientId id, const Notice& notice) {
    if (Channel* channel = clients_.at(id).channel) channel->notify(notice);
  }

  template <class Notice>
  void notify_all(const Notice& notice) {
    for (const auto& [id, client] : clients_) notify(id, notice);
  }

  // Returns when all the space that can be had without deleting anything more is free.
  void recall_space();

  // Returns when these clients have sent the unlocks that their users have asked for.
  void catch_up(const std::set<ClientId>& ids) { ask<wire::CatchUp>(ids); }

  void on_done(ClientId id, uint64_t ticket);

  // Asks every client to write out and leave, and waits a while for that.
  void dismiss_all();

 private:
  // Waits a while for each to be done.
  template <class Notice>
  void ask(const std::set<ClientId>& ids) {
    Notice notice;
    notice.set_ticket(++last_ticket_);
    for (const ClientId id : ids) notify(id, notice);
    await_answers(ids, last_ticket_);
  }

  void await_answers(const std::set<ClientId>& ids, uint64_t ticket);
  Status record(const Presence& presence);
  Status remove(ClientId id);

  World& world_;
  Filesystem& filesystem_;
  LeaseTable& leases_;
  Reaper& reaper_;
  std::map<ClientId, Client> clients_;
  std::vector<InodeNumber> earlier_orphans_;  // A client of an earlier run may have them open.
  uint64_t last_ticket_ = 0;
  Condition changed_;
  Mutex sweeping_;
  Duration sweep_delay_{};
  Chore sweeper_;
};

}  // namespace sanfs::mds
