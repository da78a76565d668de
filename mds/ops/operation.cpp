#include "mds/ops/operation.h"

#include "common/protocol/changes.h"
#include "mds/ops/shortage.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

constexpr size_t kExtentsPerReply = 1024;

void describe_attributes(const Inode& inode, wire::Update::Inode& out) {
  out.set_number(raw(inode.number()));
  to_wire(inode.attributes, out.mutable_attributes());
  out.set_entry_count(inode.entry_count);
}

void describe(const Inode& inode, const Name* name, wire::Update::Inode& out) {
  describe_attributes(inode, out);
  if (name != nullptr) to_wire(*name, out.mutable_name());
  wire::Layout& layout = *out.mutable_layout();
  to_wire(inode.striping, &layout);
  if (inode.form != FileForm::kExtents) return;
  for (const Extent& extent : inode.extents) to_wire(extent, layout.add_extents());
  layout.set_head(inode.head);
  layout.set_until(LayoutRange::all().end.value);
}

}  // namespace

Operation::Operation(Call& caller, Transaction& open_transaction)
    : call(caller),
      transaction(open_transaction),
      tree(open_transaction),
      now(caller.services.world.loop.wall_time()) {}

Status Operation::drive(Call& call, absl::FunctionRef<Status(Operation&)> rules) {
  std::unique_ptr<LeaseTable::Turn> turn;
  while (true) {
    {
      Transaction transaction = TRY(call.store().begin());
      Operation operation(call, transaction);
      TRY(call.peer.log_health);
      const Status outcome = rules(operation);
      // A failure may only be for want of what another client has logged.
      if (!outcome) {
        for (auto& [number, limit] : operation.claims_) limit = {};
      }
      if (operation.admitted(turn.get())) {
        if (!outcome) operation.hide_foreign_changes();
        TRY(outcome);
        TRY(operation.commit());
        operation.announce(turn.get());
        return {};
      }
      turn = std::make_unique<LeaseTable::Turn>(call.services.leases, call.client,
                                                std::move(operation.claims_), turn.get());
    }
    TRY(turn->wait());
  }
}

bool Operation::admitted(const LeaseTable::Turn* turn) const {
  return std::ranges::all_of(claims_, [&](const auto& claim) {
    // Once is enough to ask for what is only convenient.
    return (turn != nullptr && claim.second.if_convenient) ||
           call.services.leases.admits(call.client, claim.first, claim.second, turn);
  });
}

Status Operation::replay(Call& call, const wire::Receipt& receipt,
                         absl::FunctionRef<Status(Operation&)> rules) {
  Transaction transaction = TRY(call.store().begin());
  Operation operation(call, transaction);
  operation.replaying_ = true;
  Peer& peer = call.peer;
  const Peer::Position reached{receipt.applied(), std::max(receipt.step(), peer.position.step)};
  TRY(peer.log_health);
  peer.log_health = [&]() -> Status {
    TRY(rules(operation));
    if (reached != peer.position) {
      wire::Receipt stored = receipt;
      stored.set_step(reached.step);
      TRY(Roster(transaction)
              .put_receipt(call.client, slot_of(stored.call()), stored.SerializeAsString()));
    }
    return operation.commit();
  }();
  TRY(peer.log_health);
  peer.position = reached;
  operation.announce(nullptr);
  return {};
}

Status Operation::commit() {
  TRY(transaction.commit());
  if (step_) ++call.peer.position.step;
  const bool is_held = hide_foreign_changes();
  for (const InodeNumber inode : tree.changed)
    call.services.recent_changes.note(call.client, inode);
  if (step_) call.peer.outbox.notify(*step_);
  if (is_held && !replaying_) call.peer.confirm(call.peer.position);
  return {};
}

void Operation::grant_offers(const LeaseTable::Turn* turn) {
  for (wire::Update::Inode& offered : *offers_.mutable_inodes()) {
    const InodeNumber number{offered.number()};
    if (!call.services.leases.admits(call.client, number, kReadingCommitted, turn)) continue;
    const LeaseTable::Wish wish{number, S_ISREG(offered.attributes().mode())};
    grants_.emplace_back(update_.add_inodes(), wish).first->Swap(&offered);
  }
}

void Operation::announce(const LeaseTable::Turn* turn) {
  LeaseTable& leases = call.services.leases;
  for (const Name& name : added_) leases.note_added(call.client, name);
  grant_offers(turn);
  for (auto& [state, wish] : grants_) {
    const auto claim = claims_.find(wish.inode);
    const Limit limit = claim == claims_.end() ? Limit() : claim->second;
    wish.changes_it = wish.changes_it || limit.lease < Lease::kShared;
    leases.grant(call.client, wish, state);
    if (wish.is_file) {
      call.services.masters.hand_over(call.client, wish.inode,
                                      leases.held_by(call.client, wish.inode)->writable, state);
    }
    if (limit.glimpse && wish.is_file) {
      to_wire(leases.progress_of_others(call.client, wish.inode), state->mutable_others());
    }
  }
  update_.set_applied(call.peer.position.applied);
  for (wire::Update::Inode& state : *update_.mutable_inodes()) {
    state.set_is_private(state.attributes().link_count() == 0 &&
                         !leases.is_held(InodeNumber{state.number()}, call.client));
  }
  if (update_.inodes_size() > 0) call.peer.outbox.notify(update_);
  for (const InodeNumber orphan : orphans_) call.services.reaper.on_orphaned(orphan);
  for (const InodeNumber adopted : adopted_) call.services.reaper.on_adopted(adopted);
}

// An operation that meets an inode twice only changes its names.
void Operation::claim(InodeNumber number, const Limit& limit) {
  if (replaying_) return;
  Limit& claimed = claims_.try_emplace(number, limit).first->second;
  claimed.lease = std::min(claimed.lease, limit.lease);
}

Result<Inode> Operation::inode(InodeNumber number, const Limit& limit) {
  claim(number, limit);
  Inode found = TRY(tree.load(number));
  const bool doomed =
      !replaying_ && found.attributes.link_count == 0 && !call.services.leases.is_held(number);
  if (doomed) return fail(ESTALE);
  return found;
}

Result<Inode> Operation::inode(const Entry& entry, const Limit& limit) {
  claim(entry.number, limit);
  return tree.load(entry);
}

Result<Inode> Operation::directory(InodeNumber number, const Limit& limit) {
  const Holding* held = replaying_ ? nullptr : call.services.leases.held_by(call.client, number);
  const bool is_own = held != nullptr && held->lease >= Lease::kExclusive;
  if (is_own) own_directories_.push_back(number);
  Inode found = TRY(is_own ? tree.load(number) : inode(number, limit));
  if (!found.attributes.is_directory()) return fail(ENOTDIR);
  return found;
}

Result<Inode> Operation::directory_of(const Name& name, const Limit& limit) {
  TRY(check_name(name.name));
  Inode found = TRY(directory(name.directory, limit));
  if (found.attributes.link_count == 0) return fail(ENOENT);
  return found;
}

Result<Inode> Operation::leased_file(InodeNumber number, Portion portion) {
  const Holding* held = call.services.leases.held_by(call.client, number);
  const bool is_leased =
      held != nullptr && held->permits(portion) && !(portion.writing && held->writable.empty());
  if (!is_leased && !replaying_) {
    return fail(EIO, "client {} used inode {} without its lease", raw(call.client), raw(number));
  }
  Inode file = TRY(tree.load(number));
  if (!file.attributes.is_file()) return fail(EINVAL);
  return file;
}

Status Operation::require_absent(const Name& name) {
  if (!replaying_ && TRY(tree.find(name.directory, name.name))) return fail(EEXIST);
  return {};
}

Status Operation::require_room() {
  return replaying_ ? Status() : require_metadata_room(transaction);
}

Status Operation::require_room_to_commit() {
  return replaying_ ? Status() : mds::require_room_to_commit(transaction);
}

Status Operation::require_quotas(const Accounts& accounts, Amount needed) {
  for (const Account& account : replaying_ ? Accounts() : accounts)
    TRY(require_quota(call, transaction, account, needed));
  return {};
}

Status Operation::require_same_tree(const Inode& inode, const Inode& directory) const {
  return replaying_
             ? Status()
             : sanfs::require_same_tree(inode.number(), inode.attributes, directory.attributes);
}

Status Operation::save_directory(Inode& directory) {
  directory.attributes.modified = directory.attributes.changed = now;
  grant(directory);
  return tree.save(directory);
}

Status Operation::unlink(Inode& inode, Inode& directory, const Entry& entry) {
  if (inode.entry_count > 0) return fail(ENOTEMPTY);
  inode.attributes.changed = now;
  TRY(tree.unlink(inode, directory, entry));
  TRY(tree.save(inode));
  report_absent({directory.number(), entry.name});
  report(inode);
  return inode.attributes.link_count > 0 ? Status() : orphan(inode);
}

Status Operation::orphan(const Inode& inode) {
  orphans_.push_back(inode.number());
  return Unfinished(transaction).add_orphan(inode.number());
}

Status Operation::adopt(const Inode& inode) {
  TRY(call.services.filesystem.require_trimmed(inode.number()));
  adopted_.push_back(inode.number());
  return Unfinished(transaction).remove_orphan(inode.number());
}

Status Operation::set_extended(Inode& inode, const ExtendedAttributes& extended) {
  const std::string& encoded = new_extended_.emplace(encode_extended(extended));
  if (encoded.size() > kMostExtendedBytes) return fail(ENOSPC);
  if (encoded.size() > inode.attributes.extended_bytes) TRY(require_room());
  return tree.write_extended(inode, encoded);
}

void Operation::report(const Inode& inode) {
  if (!replaying_) describe_attributes(inode, *update_.add_inodes());
}

void Operation::grant(const Inode& inode, const Name* name, Portion portion) {
  if (replaying_) return;
  // A grant would cancel the release that may be on its way.
  if (std::ranges::contains(own_directories_, inode.number())) return report(inode);
  const LeaseTable::Wish wish{inode.number(), inode.attributes.is_file(), false, portion};
  wire::Update::Inode& state = *grants_.emplace_back(update_.add_inodes(), wish).first;
  describe(inode, name, state);
  if (auto extended = std::exchange(new_extended_, {})) state.set_extended(std::move(*extended));
}

void Operation::grant_new(const Inode& inode, const Name* name) {
  const bool is_file = inode.attributes.is_file();
  const LeaseTable::Wish wish{inode.number(), is_file, true, is_file ? kWritingAll : Portion()};
  if (replaying_) {
    if (!call.peer.is_replaying) grants_.emplace_back(nullptr, wish);
    return;
  }
  grant(inode, name);
  grants_.back().second = wish;
}

void Operation::offer(const Inode& inode, const Name& name, const Limit& limit) {
  claim(inode.number(), limit);
  describe(inode, &name, *offers_.add_inodes());
}

Status describe_layout(Transaction& transaction, Inode& inode, LayoutBlock from,
                       wire::Layout& out) {
  const auto extents =
      TRY(Layout(transaction, inode).read(LayoutRange::from(from), kExtentsPerReply));
  to_wire(inode.striping, &out);
  for (const Extent& extent : extents) to_wire(extent, out.add_extents());
  out.set_head(inode.head);
  const bool all = extents.size() < kExtentsPerReply;
  out.set_until((all ? LayoutRange::all() : extents.back().range).end.value);
  return {};
}

}  // namespace sanfs::mds
