// Who may cache what, and who waits for whom.
//
// An operation states its claims: for each inode, the most that other clients may keep. If the
// table admits them, the operation commits at once. Otherwise it takes a turn: it joins the queue
// of each inode in one step, so turns have one order and cannot deadlock; at the head of them all
// it recalls what is in the way; and until the turn ends nobody else is admitted to those inodes.
//
// Leases live in memory only.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "common/io/sync.h"
#include "common/protocol/lease.h"

namespace sanfs::mds {

using Claims = std::map<InodeNumber, Lease>;

class LeaseTable {
 public:
  class Turn;

  struct Hooks {
    absl::AnyInvocable<void(ClientId, InodeNumber, Lease keep)> recall;
    absl::AnyInvocable<void(InodeNumber)> unheld;
  };

  struct Grant {
    Lease lease = Lease::kNone;
    uint64_t serial = 0;
  };

  LeaseTable(Loop& loop, Hooks hooks) : loop_(loop), hooks_(std::move(hooks)) {}

  [[nodiscard]] Lease held_by(ClientId client, InodeNumber inode) const;
  [[nodiscard]] bool is_held(InodeNumber inode, std::optional<ClientId> ignoring = {}) const;
  [[nodiscard]] bool admits(ClientId client, InodeNumber inode, Lease others_keep,
                            const Turn* turn) const;

  // Only after `admits`. Never lowers what the client holds.
  Grant grant(ClientId client, InodeNumber inode, Lease lease);
  void release(ClientId client, InodeNumber inode, Grant kept);

  // The client's connection has ended. It keeps only what lets it write, since it may be writing
  // still, and its own turns fail.
  void lose(ClientId client);

  // The client is known to write no more.
  void forget(ClientId client);

  // Fails every turn, now and later.
  void stop();

 private:
  struct Holder {
    ClientId client{};
    Grant grant;
    Lease asked = Lease::kExclusive;  // The least that it has been asked to keep since the grant.
  };

  struct Entry {
    std::vector<Holder> holders;
    std::list<Turn*> queue;
  };
  using Entries = std::unordered_map<InodeNumber, Entry>;

  void drop_leases(ClientId client, Lease up_to);
  void settle(Entries::iterator entry, bool lost_holder);

  Loop& loop_;
  Hooks hooks_;
  Entries entries_;
  std::set<ClientId> lost_;
  uint64_t last_serial_ = 0;
  bool stopped_ = false;
};

class LeaseTable::Turn {
 public:
  Turn(LeaseTable& table, ClientId client, Claims claims);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // Until the table admits the claims.
  Status wait();

 private:
  friend class LeaseTable;

  // A client that dies on the server's host is forgotten well within this.
  static constexpr Duration kPatienceWithTheLost = 2s;

  [[nodiscard]] bool is_first() const;
  std::vector<ClientId> recall_blockers();
  void stir();

  LeaseTable& table_;
  ClientId client_;
  Claims claims_;
  bool stirred_ = false;
  Condition changed_;
};

}  // namespace sanfs::mds
