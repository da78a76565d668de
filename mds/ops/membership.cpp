#include "common/protocol/convert.h"
#include "mds/ops/call.h"

namespace sanfs::mds {

Result<wire::Hello::Reply> serve(Call& call, const wire::Hello& request) {
  if (request.protocol_version() != kProtocolVersion) {
    return fail(EPROTONOSUPPORT, "the server speaks protocol {} and this client speaks {}",
                kProtocolVersion, request.protocol_version());
  }
  if (std::exchange(call.greeted, true)) return fail(EISCONN);
  Clients& clients = call.services.clients;
  call.client = TRY(clients.admit(from_wire(request.presence()), call.channel));
  wire::Hello::Reply reply;
  reply.set_client(raw(call.client));
  to_wire(call.store().filesystem(), reply.mutable_filesystem());
  for (const auto& [id, client] : clients.all()) {
    if (client.requests_ended) to_wire(client.presence, reply.add_lost());
  }
  return reply;
}

Result<wire::ListAgs::Reply> serve(Call& call, const wire::ListAgs& /*request*/) {
  wire::ListAgs::Reply reply;
  for (const AgNumber number : call.ags().online()) {
    if (const auto ag = call.ags().describe_for_client(number)) to_wire(*ag, reply.add_ags());
  }
  return reply;
}

Result<wire::Attach::Reply> serve(Call& call, const wire::Attach& request) {
  Clients& clients = call.services.clients;
  std::set<AgNumber> ags;
  for (const uint32_t number : request.ags()) ags.insert(AgNumber{number});
  TRY(clients.attach(call.client, ags, request.claim_scope()));
  for (const uint64_t id : request.gone()) clients.mark_gone(ClientId{id});
  clients.sweep();
  return wire::Attach::Reply();
}

Result<wire::Goodbye::Reply> serve(Call& call, const wire::Goodbye& /*request*/) {
  call.services.clients.mark_gone(call.client);
  TRY(call.store().sync());
  return wire::Goodbye::Reply();
}

}  // namespace sanfs::mds
