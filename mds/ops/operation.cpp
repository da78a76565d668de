#include "mds/ops/operation.h"

#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

constexpr size_t kExtentsPerReply = 1024;

void describe(const Inode& inode, const Name* name, wire::Update::Inode& out) {
  out.set_number(raw(inode.number()));
  to_wire(inode.attributes, out.mutable_attributes());
  if (name != nullptr) to_wire(*name, out.mutable_name());
  if (!inode.attributes.is_file()) return;
  wire::Layout& layout = *out.mutable_layout();
  to_wire(inode.striping, &layout);
  for (const Extent& extent : inode.extents) to_wire(extent, layout.add_extents());
  if (inode.form == FileForm::kExtents) layout.set_until(LayoutRange::all().end.value);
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
      TRY(rules(operation));
      if (operation.admitted(turn.get())) {
        TRY(transaction.commit());
        operation.announce(turn.get());
        return {};
      }
      turn = std::make_unique<LeaseTable::Turn>(call.services.leases, call.client,
                                                std::move(operation.claims_));
    }
    TRY(turn->wait());
  }
}

bool Operation::admitted(const LeaseTable::Turn* turn) const {
  return std::ranges::all_of(claims_, [&](const auto& claim) {
    return call.services.leases.admits(call.client, claim.first, claim.second, turn);
  });
}

void Operation::announce(const LeaseTable::Turn* turn) {
  LeaseTable& leases = call.services.leases;
  for (wire::Update::Inode& offered : *offers_.mutable_inodes()) {
    if (leases.admits(call.client, InodeNumber{offered.number()}, kReading, turn)) {
      update_.add_inodes()->Swap(&offered);
    }
  }
  for (wire::Update::Inode& state : *update_.mutable_inodes()) {
    state.set_is_private(state.attributes().link_count() == 0 &&
                         !leases.is_held(InodeNumber{state.number()}, call.client));
    const Lease lease = lease_from_wire(state.lease());
    if (lease == Lease::kNone) continue;
    const auto granted = leases.grant(call.client, InodeNumber{state.number()}, lease);
    state.set_lease(raw(granted.lease));
    state.set_serial(granted.serial);
  }
  if (update_.inodes_size() > 0) call.channel.notify(update_);
  for (const InodeNumber orphan : orphans_) call.services.reaper.on_orphaned(orphan);
}

void Operation::claim(InodeNumber number, Lease others_keep) {
  Lease& keep = claims_.try_emplace(number, others_keep).first->second;
  keep = std::min(keep, others_keep);
}

Result<Inode> Operation::inode(InodeNumber number, Lease others_keep) {
  claim(number, others_keep);
  Inode found = TRY(tree.load(number));
  const bool doomed = found.attributes.link_count == 0 && !call.services.leases.is_held(number);
  if (doomed) return fail(ESTALE);
  return found;
}

Result<Inode> Operation::inode(const Entry& entry, Lease others_keep) {
  claim(entry.number, others_keep);
  return tree.load(entry);
}

Result<Inode> Operation::directory_of(const Name& name, Lease others_keep) {
  const std::string& text = name.name;
  if (text.size() > kLongestNameBytes) return fail(ENAMETOOLONG);
  if (text.empty() || text == "." || text == ".." ||
      text.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return fail(EINVAL);
  }
  Inode directory = TRY(inode(name.directory, others_keep));
  if (!directory.attributes.is_directory()) return fail(ENOTDIR);
  if (directory.attributes.link_count == 0) return fail(ENOENT);
  return directory;
}

Result<Inode> Operation::leased_file(InodeNumber number, Lease lease) {
  if (call.services.leases.held_by(call.client, number) < lease) {
    return fail(EIO, "client {} used inode {} without its lease", raw(call.client), raw(number));
  }
  Inode file = TRY(tree.load(number));
  if (!file.attributes.is_file()) return fail(EINVAL);
  return file;
}

Status Operation::require_absent(const Name& name) {
  if (TRY(tree.find(name.directory, name.name))) return fail(EEXIST);
  return {};
}

Status Operation::save_directory(Inode& directory) {
  directory.attributes.modified = directory.attributes.changed = now;
  grant(directory, Lease::kShared);
  return tree.save(directory);
}

Status Operation::unlink(Inode& inode, Inode& directory, const Entry& entry) {
  if (inode.entry_count > 0) return fail(ENOTEMPTY);
  inode.attributes.changed = now;
  TRY(tree.unlink(inode, directory, entry));
  TRY(tree.save(inode));
  report_absent({directory.number(), entry.name});
  report(inode);
  if (inode.attributes.link_count > 0) return {};
  orphans_.push_back(inode.number());
  return Unfinished(transaction).add(inode.number());
}

wire::Update::Inode& Operation::grant(const Inode& inode, Lease lease, const Name* name) {
  wire::Update::Inode& state = *update_.add_inodes();
  describe(inode, name, state);
  state.set_lease(raw(lease));
  return state;
}

void Operation::offer(const Inode& inode, const Name& name) {
  wire::Update::Inode& state = *offers_.add_inodes();
  describe(inode, &name, state);
  state.set_lease(raw(Lease::kShared));
}

Status describe_layout(Transaction& transaction, Inode& inode, LayoutBlock from,
                       wire::Layout& out) {
  const auto extents =
      TRY(Layout(transaction, inode).read(LayoutRange::from(from), kExtentsPerReply));
  to_wire(inode.striping, &out);
  for (const Extent& extent : extents) to_wire(extent, out.add_extents());
  const bool all = extents.size() < kExtentsPerReply;
  out.set_until((all ? LayoutRange::all() : extents.back().range).end.value);
  return {};
}

}  // namespace sanfs::mds
