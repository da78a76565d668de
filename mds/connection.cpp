#include "mds/connection.h"

#include "common/base/log.h"

namespace sanfs::mds {
namespace {

// By then the journal has mostly been flushed anyway.
constexpr Duration kConfirmationDelay = 250ms;

}  // namespace

Connection::Connection(Services& services, std::unique_ptr<Stream> stream)
    : channel_(services.world.loop, std::move(stream)),
      call_{services, channel_},
      confirmer_(services.world.loop, [this] { confirm_log(); }),
      logs_(services.world.loop),
      requests_(services.world.loop) {}

void Connection::serve() {
  Status status;
  while (status) status = [&]() -> Status { return dispatch(TRY(channel_.receive())); }();
  if (status.error().code != ECONNRESET) log::warning("dropped: {}", status.error().text());
  channel_.close();
  logs_.join();  // They rely on the leases that are about to go.

  Clients& clients = call_.services.clients;
  if (!call_.is_client()) requests_.join();  // One of them may be its Hello.
  if (call_.is_client()) {
    clients.on_disconnect(call_.client);
    call_.services.locks.drop_all_of(call_.client);
    requests_.join();
    clients.on_requests_ended(call_.client);
  }
  call_.store().credits -= call_.credits;
  if (call_.new_ag) call_.ags().release_number(*call_.new_ag);
}

Status Connection::dispatch(const Frame& frame) {
#define SANFS_START(Name, number) \
  if (frame.kind == MessageKind::k##Name) return start<wire::Name>(frame);
  SANFS_OPEN_REQUESTS(SANFS_START)
  if (!call_.is_client()) return fail(EPROTO, "{} did not say Hello", channel_.peer());
  SANFS_CLIENT_REQUESTS(SANFS_START)
#undef SANFS_START

  Services& services = call_.services;
  if (frame.kind == MessageKind::kLog) {
    wire::Log log = TRY(frame.parse<wire::Log>());
    logs_.spawn([this, log = std::move(log)] { take_log(log); });
  } else if (frame.kind == MessageKind::kDone) {
    services.clients.on_done(call_.client, TRY(frame.parse<wire::Done>()).ticket());
  } else if (frame.kind == MessageKind::kCancelLock) {
    // In a fiber, so that it does not overtake its request.
    const uint64_t ticket = TRY(frame.parse<wire::CancelLock>()).ticket();
    requests_.spawn([this, ticket] { call_.services.locks.cancel(call_.client, ticket); });
  } else {
    return fail(EPROTO, "{} sent a message of unknown kind {}", channel_.peer(), raw(frame.kind));
  }
  return {};
}

template <class Request>
Status Connection::start(const Frame& frame) {
  if (requests_.running() >= kMostRequestsInFlight) {
    return fail(EPROTO, "{} has over {} requests waiting", channel_.peer(), kMostRequestsInFlight);
  }
  Request request = TRY(frame.parse<Request>());
  ++call_.services.requests;
  requests_.spawn([this, call = frame.call, request = std::move(request)] {
    if (const auto reply = mds::serve(call_, request)) {
      channel_.send(MessageKind::kReply, call, *reply);
    } else {
      report(call, reply.error());
    }
  });
  return {};
}

// The client has told its users that these changes are made, so it cannot go on without them.
void Connection::take_log(const wire::Log& changes) {
  const uint64_t applied_before = call_.applied;
  if (const Status applied = apply_log(call_, changes); !applied) {
    log::error("cannot apply the log of client {}: {}", raw(call_.client), applied.error().text());
    channel_.close();
  }
  if (call_.applied != applied_before) confirmer_.schedule(kConfirmationDelay);
}

void Connection::confirm_log() {
  wire::LogDurable notice;
  notice.set_last_number(call_.applied);
  if (call_.store().sync()) channel_.notify(notice);
}

void Connection::report(uint64_t call, const Error& error) {
  if (error.code == EIO) log::error("{}", error.text());
  wire::Failure failure;
  failure.set_code(error.code);
  failure.set_message(error.message);
  channel_.send(MessageKind::kFailure, call, failure);
}

}  // namespace sanfs::mds
