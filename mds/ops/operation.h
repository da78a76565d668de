// The driver that every request on inodes shares.
//
// A request's rules run in a transaction, and note which leases of others would be in the way. If
// none is, the transaction commits, and the client is sent what changed and what it may now cache,
// all without a wait in between. Otherwise it is undone, the leases are recalled, and the rules run
// again. So the rules never wait for a client, and must have no effect but through the Operation.
//
// A client's log runs through the same rules. Nothing can be in their way, and it is told nothing.
//
// A change is answered before it is durable. So that a crash cannot lose it, the client is first
// sent a Step, with which it can have it done again. So that it cannot happen twice, a Receipt is
// stored with it. Whatever shows one client another's change waits for the journal.
#pragma once

#include "common/protocol/convert.h"
#include "mds/ops/call.h"
#include "mds/tree/directory_tree.h"

namespace sanfs::mds {

// What an operation does to an inode, as the most that other clients may keep.
inline constexpr Limit kReading{.glimpse = true};
inline constexpr Limit kReadingCommitted{Lease::kShared, kReadingAll};
inline constexpr Limit kChanging{Lease::kNamed, kReadingAll};
inline constexpr Limit kUnnaming{Lease::kKept, kReadingAll};
inline constexpr Limit kToRemove{
    .lease = Lease::kNone, .taken = kWritingAll, .if_convenient = true};

class Operation {
 public:
  // Runs `rules(operation, request, reply)`, which returns a Status.
  template <class Request, class Rules>
  static Result<typename Request::Reply> run(Call& call, const Request& request, Rules rules) {
    typename Request::Reply reply;
    TRY(drive(call, [&](Operation& operation) -> Status {
      reply.Clear();
      if (const auto* earlier = operation.find_receipt(kind_of(request))) {
        return operation.retell(*earlier, reply);
      }
      TRY(rules(operation, request, reply));
      if (!has_receipt(kind_of(request)) || !operation.transaction.has_edits()) return {};
      operation.note_step(request);
      return operation.store_receipt(reply.SerializeAsString());
    }));
    return reply;
  }

  // Runs `rules(operation)` for changes that the client knows of, in one transaction.
  static Status replay(Call& call, const wire::Receipt& receipt,
                       absl::FunctionRef<Status(Operation&)> rules);

  Call& call;
  Transaction& transaction;
  DirectoryTree tree;
  Timestamp now;

  Result<Inode> inode(InodeNumber number, const Limit& limit);
  Result<Inode> inode(const Entry& entry, const Limit& limit);

  // A client that holds it exclusively is not made to queue behind those who wait for it to finish.
  Result<Inode> directory(InodeNumber number, const Limit& limit);

  // The directory of `name`, which must be a legal name in a directory that has not been removed.
  Result<Inode> directory_of(const Name& name, const Limit& limit);

  // A file of which the client already holds `portion`. Never waits.
  Result<Inode> leased_file(InodeNumber number, Portion portion = {});

  // A client that logs a change has checked the first, and has credits for the others.
  Status require_absent(const Name& name);
  Status require_room();
  Status require_room_to_commit();
  Status require_quotas(const Accounts& accounts, Amount needed);
  // For a name in another directory.
  Status require_same_tree(const Inode& inode, const Inode& directory) const;

  // Records that the client may overwrite the file's blocks, unless that is known.
  Status note_writer(InodeNumber file);
  // For a request whose only change is that one.
  Status note_writer(const wire::Acquire& request);

  void note_added(const Name& name) { added_.push_back(name); }

  // Stamps and stores a directory whose entries changed.
  Status save_directory(Inode& directory);

  // Takes a name away from `inode`, which is destroyed once it has none and no one holds it.
  Status unlink(Inode& inode, Inode& directory, const Entry& entry);

  // For an inode that has just lost its last name, or been given its first.
  Status orphan(const Inode& inode);
  Status adopt(const Inode& inode);

  // The caller then saves the inode. The next `grant` passes them on.
  Status set_extended(Inode& inode, const ExtendedAttributes& extended);

  // These tell the client an inode's state: with a lease and perhaps a name to cache; with them
  // only if no one is in the way; or with no new lease.
  void grant(const Inode& inode, const Name* name = nullptr, Portion portion = {});
  void grant_new(const Inode& inode, const Name* name);
  void offer(const Inode& inode, const Name& name, const Limit& limit);
  void report(const Inode& inode);
  void report_extended(std::string encoded) { new_extended_ = std::move(encoded); }
  void report_absent(const Name& name) {
    if (!replaying_) to_wire(name, update_.add_absent());
  }

 private:
  Operation(Call& caller, Transaction& open_transaction);

  static Status drive(Call& call, absl::FunctionRef<Status(Operation&)> rules);
  void claim(InodeNumber number, const Limit& limit);
  Status commit();

  // In receipts.cpp.
#define SANFS_NOTE_STEP(Name, field) \
  void note_step(const wire::Name& request) { *begin_step().mutable_##field() = request; }
  SANFS_CHANGES(SANFS_NOTE_STEP)
#undef SANFS_NOTE_STEP
  void note_step(const google::protobuf::MessageLite& /*answered_when_durable*/) {}
  wire::Change& begin_step();
  Status store_receipt(std::string reply);
  [[nodiscard]] bool is_gone(InodeNumber number);
  [[nodiscard]] const wire::Receipt* find_receipt(MessageKind kind);
  Status retell(const wire::Receipt& receipt, google::protobuf::MessageLite& reply);
  bool hide_foreign_changes();

  [[nodiscard]] bool admitted(const LeaseTable::Turn* turn) const;
  void grant_offers(const LeaseTable::Turn* turn);
  void announce(const LeaseTable::Turn* turn);

  Claims claims_;
  wire::Update update_;
  std::optional<wire::Step> step_;
  std::vector<std::pair<wire::Update::Inode*, LeaseTable::Wish>> grants_;
  bool replaying_ = false;
  std::optional<std::string> new_extended_;
  wire::Update offers_;
  std::vector<InodeNumber> own_directories_;
  std::vector<Name> added_;
  std::vector<InodeNumber> orphans_;
  std::vector<InodeNumber> adopted_;
};

// The rules of the requests that a Change may hold.
#define SANFS_DECLARE(Name, rules) \
  Status rules(Operation& operation, const wire::Name& request, wire::Name::Reply& reply);
SANFS_CHANGES(SANFS_DECLARE)
#undef SANFS_DECLARE

// Fills `out` with a part of the layout, from `from` on.
Status describe_layout(Transaction& transaction, Inode& inode, LayoutBlock from, wire::Layout& out);

}  // namespace sanfs::mds
