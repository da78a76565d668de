#include "mds/ops/call.h"

namespace sanfs::mds {

void Peer::confirm(Position reached) {
  if (reached <= confirmed) return;
  confirmed = reached;
  wire::Durable notice;
  notice.set_applied(reached.applied);
  notice.set_step(reached.step);
  outbox.notify(notice);
}

Status Call::sync() {
  const Peer::Position reached = peer.position;
  TRY(store().sync());
  peer.confirm(reached);
  return {};
}

const wire::Receipt* Call::earlier_receipt(MessageKind kind) const {
  const auto found = peer.earlier_receipts.find(slot_of(id));
  const bool matches = found != peer.earlier_receipts.end() && found->second.call() == id;
  return matches && has_receipt(kind) ? &found->second : nullptr;
}

}  // namespace sanfs::mds
