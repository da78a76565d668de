#pragma once

// The clients of this filesystem, connected or not.
//
// A client outlives its connection, and the server's run: it is recorded on the metadata device,
// and keeps all that it holds for as long as its lease. After a restart nothing is granted until
// each has come back and said what it holds, or has been evicted. That is the grace period.

#include <map>
#include <ranges>
#include <set>

#include "mds/leases/lease_table.h"
#include "mds/membership/outbox.h"
#include "mds/tree/filesystem.h"
#include "mds/tree/roster.h"

namespace sanfs::mds {

class Clients {
 public:
  struct Client : Membership {
    Outbox* outbox = nullptr;   // From its Hello until that connection's last request has ended.
    bool is_connected = false;  // And has reclaimed, so that it can be sent notices.
    bool is_recorded = true;
    bool holds_up_grace = false;
    bool has_said_goodbye = false;
    bool is_banned = false;     // It may not come back, though its lease may not have run out.
    bool is_gone = false;       // It can write no more.
    bool is_dismissed = false;  // The keys that it had to itself have been taken away.
    Instant heard_at;
    std::string problem;            // Of the last attempt to fence or remove it.
    std::set<uint64_t> unanswered;  // Tickets.
    uint64_t settled = 0;           // The ticket of the last Settle that it has obeyed.

    [[nodiscard]] ClientId id() const { return presence.client; }
  };

  Clients(Loop& loop, Filesystem& filesystem, LeaseTable& leases, Duration lease)
      : loop_(loop), filesystem_(filesystem), leases_(leases), lease_(lease) {}

  // Takes up the clients of an earlier run.
  Status recover();

  [[nodiscard]] const std::map<ClientId, Client>& all() const { return clients_; }
  [[nodiscard]] std::set<ClientId> ids() const {
    return std::views::keys(clients_) | std::ranges::to<std::set>();
  }
  // Null if there is none.
  Client* find(ClientId id);
  [[nodiscard]] std::set<AgNumber> reachable_by(ClientId id) const;

  Result<ClientId> admit(Presence presence, Outbox& outbox);
  Status attach(ClientId id, const Reaches& reaches, std::vector<uint64_t> claim_scopes);
  // Ends its last connection. ESTALE if it has been evicted.
  Status resume(const Presence& presence, Outbox& outbox);
  // Returns for how long it will not be evicted, by this server or by the next.
  Duration renew(ClientId id);

  // Its connection has ended, and then its last request has.
  void on_disconnect(ClientId id);
  void on_requests_ended(ClientId id);

  // Returns when it is durable.
  Status record(const Client& client);
  void end_grace(Client& client);
  void erase(ClientId id) { clients_.erase(id); }

  // Keeps a key from being preempted just as a new client comes to share it.
  Mutex changing_keys;

  template <class Notice>
  void notify(ClientId id, const Notice& notice) {
    if (const Client& client = clients_.at(id); client.is_connected) client.outbox->notify(notice);
  }
  template <class Notice>
  void notify_all(const Notice& notice) {
    for (const auto& [id, client] : clients_) notify(id, notice);
  }

  // These wait a while for each client that is connected to be done.
  template <class Notice>
  void ask(const std::set<ClientId>& ids, Duration patience = 5s) {
    Notice notice;
    notice.set_ticket(++last_ticket_);
    for (const ClientId id : ids) {
      if (clients_.contains(id)) notify(id, notice);
    }
    await_answers(ids, last_ticket_, patience);
  }
  template <class Notice>
  void ask_all(Duration patience = 5s) {
    ask<Notice>(ids(), patience);
  }
  void on_done(ClientId id, const wire::Done& done);
  // Returns when each has obeyed a Settle.
  Status settle_all();

 private:
  void await_answers(const std::set<ClientId>& ids, uint64_t ticket, Duration patience);

  Loop& loop_;
  Filesystem& filesystem_;
  LeaseTable& leases_;
  Duration lease_;
  std::map<ClientId, Client> clients_;
  uint64_t last_ticket_ = 0;
  Condition changed_;
};

}  // namespace sanfs::mds
