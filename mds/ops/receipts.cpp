// The part of Operation that makes each request happen once, whatever is lost on the way.

#include "common/protocol/convert.h"
#include "mds/ops/operation.h"

namespace sanfs::mds {

wire::Change& Operation::begin_step() {
  wire::Change& change = *step_.emplace().mutable_change();
  to_wire(now, change.mutable_time());
  return change;
}

Status Operation::store_receipt(std::string reply) {
  wire::Receipt receipt;
  receipt.set_call(call.id);
  receipt.set_step(call.peer.position.step + (step_ ? 1 : 0));
  receipt.set_applied(call.peer.position.applied);
  receipt.set_reply(std::move(reply));
  std::set<Name> names;
  for (const wire::Name& name : update_.absent()) names.insert(from_wire(name));
  for (const wire::Update::Inode& state : update_.inodes()) {
    (state.has_layout() ? receipt.mutable_granted() : receipt.mutable_reported())
        ->Add(state.number());
    if (state.has_name()) names.insert(from_wire(state.name()));
  }
  for (const Name& name : names) to_wire(name, receipt.add_names());
  TRY(Roster(transaction).put_receipt(call.client, slot_of(call.id), receipt.SerializeAsString()));
  if (step_) step_->mutable_receipt()->Swap(&receipt);
  return {};
}

Status Operation::note_writer(InodeNumber file) {
  TRY(Roster(transaction).add_writer(call.client, file));
  return {};
}

// The client overwrites nothing until this step is durable.
Status Operation::note_writer(const wire::Acquire& request) {
  if (!TRY(Roster(transaction).add_writer(call.client, InodeNumber{request.inode()}))) return {};
  *begin_step().mutable_acquire() = request;
  return store_receipt({});
}

bool Operation::is_gone(InodeNumber number) {
  const Result<Inode> found = tree.load(number);
  if (!found) return found.error().code == ESTALE;
  return found->attributes.link_count == 0 && !call.services.leases.is_held(number);
}

// A new inode that went before its maker heard of it might as well not have been made.
const wire::Receipt* Operation::find_receipt(MessageKind kind) {
  const wire::Receipt* receipt = call.earlier_receipt(kind);
  if (receipt == nullptr || kind != MessageKind::kCreate) return receipt;
  const bool is_there =
      !receipt->granted().empty() && !is_gone(InodeNumber{*receipt->granted().rbegin()});
  return is_there ? receipt : nullptr;
}

// The update was lost with the reply, so the client is told how the same things stand now.
Status Operation::retell(const wire::Receipt& receipt, google::protobuf::MessageLite& reply) {
  for (const uint64_t number : receipt.reported()) {
    if (!is_gone(InodeNumber{number})) report(TRY(tree.load(InodeNumber{number})));
  }
  for (const uint64_t number : receipt.granted()) {
    if (is_gone(InodeNumber{number})) continue;
    const Inode found = TRY(inode(InodeNumber{number}, kReading));
    report_extended(encode_extended(TRY(tree.read_extended(found))));
    grant(found);
  }
  for (const wire::Name& sent : receipt.names()) {
    const Name name = from_wire(sent);
    claim(name.directory, kReading);
    if (const auto entry = TRY(tree.find(name.directory, name.name))) {
      grant(TRY(inode(*entry, kReading)), &name);
    } else {
      report_absent(name);
    }
  }
  return Frame{.body = text_bytes(receipt.reply())}.parse_into(reply);
}

// True if the client's messages now wait for the journal.
bool Operation::hide_foreign_changes() {
  const bool has_seen_any = std::ranges::any_of(tree.seen, [&](InodeNumber inode) {
    return call.services.recent_changes.has_foreign(call.client, inode);
  });
  if (has_seen_any) call.peer.outbox.hold();
  return has_seen_any;
}

}  // namespace sanfs::mds
