// Who may cache what, and who waits for whom.
//
// An operation states its claims: for each inode, the most that other clients may keep. If the
// table admits them, the operation commits at once. Otherwise it takes a turn: it joins the queue
// of each inode in one step, so turns have one order and cannot deadlock; at the head of them all
// it recalls what is in the way; and until the turn ends nobody else is admitted to those inodes.
//
// Leases live in memory only, and after a restart their clients reclaim them. When there are too
// many, the clients that hold the most are asked to give some back.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "common/base/latencies.h"
#include "common/io/sync.h"
#include "common/protocol/convert.h"
#include "mds/leases/holders.h"

namespace sanfs::mds {

using Claims = std::map<InodeNumber, Limit>;

class LeaseTable {
 public:
  class Turn;

  struct Hooks {
    std::move_only_function<void(ClientId, const wire::Recall&)> recall;
    std::move_only_function<void(InodeNumber)> unheld;
    std::move_only_function<void(ClientId, const wire::Shed&)> shed;
    std::move_only_function<void()> resumed;
  };

  LeaseTable(Loop& loop, uint64_t memory_bytes, Hooks hooks);

  // Null if it holds nothing.
  [[nodiscard]] const Holding* held_by(ClientId client, InodeNumber inode) const;
  // Or may be, by a client that has not said so yet.
  [[nodiscard]] bool is_held(InodeNumber inode, std::optional<ClientId> ignoring = {}) const;
  [[nodiscard]] bool admits(ClientId client, InodeNumber inode, const Limit& limit,
                            const Turn* turn) const;

  // What the writers other than `client` last said.
  [[nodiscard]] Progress progress_of_others(ClientId client, InodeNumber inode) const;

  struct Wish {
    InodeNumber inode{};
    bool is_file = false;
    bool changes_it = false;
    Portion portion;
  };

  // Only after `admits`. Grants the portion, with as much around it as is free, and the best lease
  // that suits the wish and the other holders. Then tells `state`, if any, all that the client
  // holds. Without one the client knows already, and takes the grant's serial to be zero.
  void grant(ClientId client, const Wish& wish, wire::Update::Inode* state);

  // Clients that take turns in a directory are told each other's new names, as hashes, so that they
  // go on knowing which are absent.
  void note_added(ClientId client, const Name& name);

  void release(ClientId client, const wire::Release& notice);

  // It does not if a later grant has crossed it.
  [[nodiscard]] bool takes_effect(ClientId client, const wire::Release& notice) const;
  // Whether that would leave the client no range to write.
  [[nodiscard]] bool ends_writing(ClientId client, const wire::Release& notice) const;

  // The client's connection has ended. It keeps its leases, and its own waits fail.
  void disconnect(ClientId client);
  // It is back, and holds these and no others.
  void reclaim(ClientId client, const wire::Reclaim& notice);

  // Its leases have run out, but it may still write the blocks of these files. They stay as they
  // are, and no one is granted their data, until `forget`.
  void expire(ClientId client, std::span<const InodeNumber> writable);
  void forget(ClientId client);
  [[nodiscard]] bool is_blocked(InodeNumber inode) const { return !unfenced_.of(inode).empty(); }
  [[nodiscard]] bool blocks_any(ClientId client) const { return unfenced_.has(client); }
  [[nodiscard]] std::vector<InodeNumber> blocked_by(ClientId client) const {
    return unfenced_.inodes_of(client);
  }
  Status wait_until_unblocked(ClientId client, InodeNumber inode);

  // While a client has yet to reclaim or to replay, nothing is admitted. These calls nest.
  void suspend() { ++suspensions_; }
  void resume();
  Status wait_until_resumed(ClientId client);

  // For how long each client has waited for each inode since the last call, if that was lately.
  using Waits = std::map<std::pair<ClientId, InodeNumber>, Duration>;
  Waits take_waits();
  [[nodiscard]] const Latencies& wait_times() const { return wait_times_; }
  [[nodiscard]] uint64_t count_recalls() const { return recalls_; }
  [[nodiscard]] size_t count_leases() const { return holders_.size(); }

  // Fails every turn, now and later.
  void stop();

 private:
  using Queue = std::list<Turn*>;

  [[nodiscard]] bool is_in_the_way(const Holders::Map::value_type& held, const Limit& limit,
                                   const Turn* turn) const;
  Status require_connected(ClientId client) const;
  void drop(Holders::Key key);
  void stir_first(InodeNumber inode);
  void stir_all();
  void shed();

  Loop& loop_;
  size_t most_holders_;
  Hooks hooks_;
  Holders holders_;
  std::map<InodeNumber, Queue> queues_;
  Holders unfenced_;
  std::set<ClientId> disconnected_;
  size_t suspensions_ = 0;
  Condition membership_changed_;
  uint64_t last_serial_ = 0;
  uint64_t last_ticket_ = 0;
  bool stopped_ = false;
  uint64_t recalls_ = 0;
  Latencies wait_times_;
  Waits waits_;
  Instant waits_taken_at_ = Instant::min();
  Chore shedder_;
};

class LeaseTable::Turn {
 public:
  // One that follows an `earlier` turn of the same operation keeps its place.
  Turn(LeaseTable& table, ClientId client, Claims claims, const Turn* earlier);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // Until the table admits the claims.
  Status wait();

 private:
  friend class LeaseTable;

  [[nodiscard]] bool is_first() const;
  // False if there are none.
  bool recall_blockers();
  void stir();
  void note_wait() const;

  LeaseTable& table_;
  ClientId client_;
  Claims claims_;
  uint64_t since_ticket_;  // Its place in the order. The answer to any later recall is news.
  Instant began_at_;
  InodeNumber contested_{};
  bool stirred_ = false;
  Condition changed_;
};

}  // namespace sanfs::mds
