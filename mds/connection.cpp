#include "mds/connection.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/log.h"

namespace sanfs::mds {
namespace {

// By then the journal has mostly been flushed anyway.
constexpr Duration kConfirmationDelay = 250ms;
// Other clients wait behind these.
constexpr size_t kMostQueuedLogs = 2;

}  // namespace

Connection::Connection(Services& services, std::unique_ptr<Stream> stream)
    : services_(services),
      channel_(services.world.loop, std::move(stream)),
      peer_{{services.world.loop, channel_, services.filesystem.store()}},
      heard_at_(services.world.loop.now()),
      confirmer_(services.world.loop, [this] { std::ignore = Call{services_, peer_}.sync(); }),
      watchdog_(services.world.loop, [this] { drop_if_silent(); }),
      logs_(services.world.loop),
      requests_(services.world.loop),
      drainer_(services.world.loop) {}

void Connection::serve() {
  watchdog_.schedule(kLongestToolSilence);
  Status status;
  while (status) status = [&]() -> Status { return take(TRY(channel_.receive())); }();
  if (status.error().code != ECONNRESET) log::warning("dropped: {}", status.error().text());
  close();
  end();
}

void Connection::end() {
  drainer_.join();
  logs_.join();
  if (!peer_.is_client()) requests_.join();  // One of them may be its Hello.
  if (peer_.is_client()) {
    services_.clients.on_disconnect(peer_.client);
    services_.locks.cancel_all_of(peer_.client);
    leave_pool(services_, peer_.client);
    requests_.join();
    services_.clients.on_requests_ended(peer_.client);
    services_.evictor.sweep_soon();
  }
  services_.filesystem.store().credits -= peer_.credits;
  if (peer_.new_ag) services_.filesystem.ags().release_number(*peer_.new_ag);
}

// A client has its lease instead.
void Connection::drop_if_silent() {
  if (peer_.is_client()) return;
  const Duration left = heard_at_ + kLongestToolSilence - services_.world.loop.now();
  if (left <= 0ns && requests_.running() == 0) return close();
  watchdog_.schedule(left > 0ns ? left : kLongestToolSilence);
}

Status Connection::take(const Frame& frame) {
  if (!peer_.is_client()) heard_at_ = services_.world.loop.now();
  if (frame.kind == MessageKind::kRenew) return renew(TRY(frame.parse<wire::Renew>()));
  const bool must_wait = peer_.is_replaying || !deferred_.empty() || drainer_.running() > 0 ||
                         logs_.running() > kMostQueuedLogs;
  return must_wait ? defer(frame) : dispatch(frame);
}

// Past the outbox, which may be waiting for a disk.
Status Connection::renew(wire::Renew notice) {
  notice.set_lease_ns(peer_.is_client() ? services_.clients.renew(peer_.client).count() : 0);
  // A standby may have taken over, and silence sends the client to look.
  const Instant confirmed_at = services_.filesystem.device().confirmed_at();
  if (services_.world.loop.now() < confirmed_at + kSilenceOfTheDead) channel_.notify(notice);
  return {};
}

Status Connection::defer(const Frame& frame) {
  deferred_bytes_ += frame.body.size() + sizeof(Deferred);
  if (deferred_bytes_ > SendQueue::kLargestBacklogBytes) {
    return fail(EMSGSIZE, "{} is too far ahead", channel_.peer());
  }
  deferred_.push_back({frame.kind, frame.call, std::string(as_text(frame.body))});
  if (drainer_.running() > 0 || (peer_.is_replaying && frame.kind != MessageKind::kReplayed))
    return {};
  drainer_.spawn([this] {
    const Status drained = drain();
    if (drained) return;
    log::error("cannot go on with client {}: {}", raw(peer_.client), drained.error().text());
    give_up();
  });
  return {};
}

Status Connection::drain() {
  if (peer_.is_replaying) TRY(replay());
  while (!deferred_.empty()) {
    logs_.join(kMostQueuedLogs);
    TRY(dispatch(take_deferred().frame()));
  }
  return {};
}

// The reclaim shows the leases as they are after the replay, so no one may be admitted in between.
Status Connection::replay() {
  wire::Reclaim all;
  while (deferred_.front().kind == MessageKind::kReclaim) {
    all.MergeFrom(TRY(take_deferred().frame().parse<wire::Reclaim>()));
  }
  Call call{services_, peer_};
  services_.leases.suspend();
  const absl::Cleanup resume = [&] { services_.leases.resume(); };
  reclaim(call, all);
  while (deferred_.front().kind != MessageKind::kReplayed) {
    TRY(dispatch(take_deferred().frame()));
    services_.world.loop.yield();
    logs_.join();
  }
  take_deferred();
  return end_replay(call);
}

Connection::Deferred Connection::take_deferred() {
  Deferred frame = std::move(deferred_.front());
  deferred_.pop_front();
  deferred_bytes_ -= frame.body.size() + sizeof(Deferred);
  return frame;
}

Status Connection::dispatch(const Frame& frame) {
#define SANFS_START(Name, number) \
  if (frame.kind == MessageKind::k##Name) return start<wire::Name>(frame);
  SANFS_OPEN_REQUESTS(SANFS_START)
  if (!peer_.is_client()) return fail(EPROTO, "{} did not say Hello", channel_.peer());
  SANFS_CLIENT_REQUESTS(SANFS_START)
#undef SANFS_START
  return take_notice(frame);
}

Status Connection::take_notice(const Frame& frame) {
  switch (frame.kind) {
    case MessageKind::kLog:
      return start_applying(frame, apply_log);
    case MessageKind::kStep:
      return start_applying(frame, take_again);
    case MessageKind::kDone:
      services_.clients.on_done(peer_.client, TRY(frame.parse<wire::Done>()));
      return {};
    case MessageKind::kCancelLock:
      cancel_lock(TRY(frame.parse<wire::CancelLock>()).ticket());
      return {};
    case MessageKind::kNoteMasters:
      services_.masters.note(peer_.client, TRY(frame.parse<wire::NoteMasters>()));
      return {};
    case MessageKind::kActivity:
      services_.figures.activities[peer_.client] = TRY(frame.parse<wire::Activity>());
      return {};
    case MessageKind::kPoolMember:
      join_pool({services_, peer_}, TRY(frame.parse<wire::PoolMember>()));
      return {};
    default:
      return fail(EPROTO, "{} sent a message of unknown kind {}", channel_.peer(), raw(frame.kind));
  }
}

// It waits as its request does, so that it does not overtake it.
void Connection::cancel_lock(uint64_t ticket) {
  requests_.spawn([this, ticket] {
    if (services_.leases.wait_until_resumed(peer_.client))
      services_.locks.cancel(peer_.client, ticket);
  });
}

template <class Request>
Status Connection::start(const Frame& frame) {
  if (requests_.running() >= kMostRequestsInFlight) {
    return fail(EPROTO, "{} has over {} requests waiting", channel_.peer(), kMostRequestsInFlight);
  }
  Request request = TRY(frame.parse<Request>());
  ++services_.figures.requests;
  requests_.spawn([this, id = frame.call, request = std::move(request)] {
    Call call{services_, peer_, id};
    const Instant began_at = services_.world.loop.now();
    const auto reply = needs_admin(kind_of(request)) && !channel_.is_admin()
                           ? lacks_admin_key()
                           : mds::serve(call, request);
    services_.figures.latencies[kind_of(request)].note(services_.world.loop.now() - began_at);
    confirm_later();
    if (reply) return peer_.outbox.send(MessageKind::kReply, id, *reply);
    // The next server will do better, so the client is not told that this one has failed.
    if (!call.store().health() || reply.error().code == ECONNRESET) return close();
    if (reply.error().code == EIO) log::error("{}", reply.error().text());
    peer_.outbox.send(MessageKind::kFailure, id, failure_of(reply.error()));
  });
  return {};
}

// The client has told its users that these changes are made, so it cannot go on without them.
template <class Notice>
Status Connection::start_applying(const Frame& frame, Status (*apply)(Call&, const Notice&)) {
  Notice notice = TRY(frame.parse<Notice>());
  logs_.spawn([this, apply, notice = std::move(notice)] {
    Call call{services_, peer_};
    const Status applied = apply(call, notice);
    if (applied) return confirm_later();
    log::error("cannot apply the log of client {}: {}", raw(peer_.client), applied.error().text());
    give_up();
  });
  return {};
}

void Connection::confirm_later() {
  if (peer_.position != peer_.confirmed) confirmer_.schedule(kConfirmationDelay);
}

// If the fault is this server's own, the client must be free to turn to the next.
void Connection::give_up() {
  if (services_.filesystem.store().health()) services_.evictor.ban(peer_.client);
  close();
}

}  // namespace sanfs::mds
