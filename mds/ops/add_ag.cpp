#include "common/base/log.h"
#include "common/protocol/convert.h"
#include "mds/ops/call.h"

namespace sanfs::mds {

Result<wire::BeginAg::Reply> serve(Call& call, const wire::BeginAg& /*request*/) {
  if (!call.peer.new_ag) call.peer.new_ag = TRY(call.ags().reserve_number());
  wire::BeginAg::Reply reply;
  to_wire(call.store().filesystem(), reply.mutable_filesystem());
  reply.set_number(raw(*call.peer.new_ag));
  for (const auto& [number, ag] : call.ags().all())
    to_wire(ag->description(), reply.add_existing());
  return reply;
}

Result<wire::LoadAg::Reply> serve(Call& call, const wire::LoadAg& request) {
  const AgDescription ag = from_wire(request.ag());
  if (call.peer.new_ag != ag.number) return fail(EINVAL, "AG {} was not begun", raw(ag.number));
  call.peer.new_ag.reset();
  const Status added = call.ags().add(ag);
  call.ags().release_number(ag.number);
  TRY(added);
  log::info("added AG {}", raw(ag.number));
  return wire::LoadAg::Reply();
}

}  // namespace sanfs::mds
