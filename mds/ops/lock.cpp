#include "mds/ops/call.h"

namespace sanfs::mds {
namespace {

// The kernel tells a client of a last close only after `close` has returned, so a lock that is in
// the way may be one that its holder has already given up.
void hear_from_holders(Call& call, const wire::Lock& lock) {
  std::set<ClientId> holders;
  for (const auto& obstacle : call.services.locks.obstacles(call.client, lock)) {
    if (obstacle.client != call.client) holders.insert(obstacle.client);
  }
  if (!holders.empty()) call.services.clients.ask<wire::CatchUp>(holders);
}

}  // namespace

Result<wire::SetLock::Reply> serve(Call& call, const wire::SetLock& request) {
  LockTable& locks = call.services.locks;
  const bool waits = request.ticket() != 0;
  TRY(call.services.leases.wait_until_resumed(call.client));
  if (!waits) hear_from_holders(call, request.lock());
  if (!call.services.clients.all().at(call.client).is_connected) return fail(ECONNRESET);
  TRY(waits ? locks.wait_and_set(call.client, request.lock(), request.ticket())
            : locks.set(call.client, request.lock()));
  return wire::SetLock::Reply();
}

Result<wire::TestLock::Reply> serve(Call& call, const wire::TestLock& request) {
  TRY(call.services.leases.wait_until_resumed(call.client));
  hear_from_holders(call, request.lock());
  wire::TestLock::Reply reply;
  const auto obstacles = call.services.locks.obstacles(call.client, request.lock());
  if (obstacles.empty()) return reply;
  *reply.mutable_obstacle() = obstacles.front().lock;
  // A process of another mount has no number that means anything here.
  if (obstacles.front().client != call.client) reply.mutable_obstacle()->clear_process();
  return reply;
}

}  // namespace sanfs::mds
