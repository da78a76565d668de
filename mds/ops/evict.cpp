#include "common/base/log.h"
#include "mds/ops/call.h"

namespace sanfs::mds {
namespace {

// A client that runs is heard more often than this.
constexpr Duration kLongestPause = 2s;

}  // namespace

Result<wire::Evict::Reply> serve(Call& call, const wire::Evict& request) {
  const ClientId id{request.client()};
  const Clients::Client* client = call.services.clients.find(id);
  if (client == nullptr) return fail(ENOENT, "there is no client {}", raw(id));
  const bool is_alive =
      client->is_connected && call.services.world.loop.now() < client->heard_at + kLongestPause;
  if (request.is_dead() && is_alive) {
    return fail(EBUSY, "client {} is not dead: it has just been heard; leave out --force", raw(id));
  }
  log::warning("the admin evicts client {}{}", raw(id), request.is_dead() ? " as dead" : "");
  Evictor& evictor = call.services.evictor;
  request.is_dead() ? evictor.mark_gone(id) : evictor.ban(id);
  evictor.sweep();
  TRY(call.store().sync());
  return wire::Evict::Reply();
}

}  // namespace sanfs::mds
