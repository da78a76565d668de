#include "client/core/membership.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/log.h"
#include "common/protocol/caller.h"
#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr Duration kBeatInterval = 1s;
constexpr size_t kMostSilentBeats = 2;
constexpr Duration kShortestPause = 10ms;
constexpr Duration kLongestPause = 200ms;
// For the kernel to drop what it caches, and for clocks that differ in speed.
constexpr Duration kLeaseMargin = 1400ms;
constexpr int kDriftDivisor = 50;

}  // namespace

Membership::Membership(World& world, std::vector<Dialer> servers, Uplink& uplink, Member& member)
    : world_(world),
      servers_(std::move(servers)),
      uplink_(uplink),
      member_(member),
      pulse_(world.loop, [this] { beat(); }),
      lease_watch_(world.loop, [this] { watch_lease(); }),
      joining_(world.loop),
      dialing_(world.loop) {}

Status Membership::join() {
  for (const Dialer& dial : servers_) dialing_.spawn([this, &dial] { keep_trying(dial); });
  changed_.wait([&] { return first_outcome_.has_value(); });
  return first_outcome_.value_or(Status());
}

void Membership::end() {
  ended_ = true;
  uplink_.close({EIO, "this mount has left the filesystem"});
  if (channel_ != nullptr) channel_->close();
  if (!first_outcome_) first_outcome_ = uplink_.health();
  changed_.notify_all();
}

// Each address has a fiber, so that one which hangs holds up no other.
void Membership::keep_trying(const Dialer& dial) {
  bool has_failed = false;
  for (Duration pause = kShortestPause; !ended_; pause = std::min(2 * pause, kLongestPause)) {
    const Instant began = world_.loop.now();
    auto stream = dial();
    const Status outcome = stream ? converse(std::move(*stream)) : fail(stream.error());
    if (world_.loop.now() > began + kBeatInterval) pause = kShortestPause;
    if (!std::exchange(has_failed, true) && ++first_failures_ == servers_.size() &&
        !first_outcome_) {
      first_outcome_ = outcome;
      end();
    }
    changed_.wait_for(world_.loop, pause, [&] { return ended_; });
  }
}

Status Membership::converse(std::unique_ptr<Stream> stream) {
  const std::scoped_lock lock(conversing_);
  if (ended_) return uplink_.health();
  Channel channel(world_.loop, std::move(stream));
  channel_ = &channel;
  const absl::Cleanup disconnect = [&] {
    channel_ = nullptr;
    uplink_.disconnect();
  };
  silent_beats_ = 0;
  pulse_.schedule(kBeatInterval);

  const auto welcome = greet();
  if (!welcome && welcome.error().code == ESTALE && id_) {
    log::error("the server has evicted this mount; what it had not stored is lost");
    const Error why{EIO, "this mount was evicted"};
    uplink_.on_eviction(why);
    joining_.join();
    member_.on_eviction(why);
    earlier_id_ = std::exchange(id_, {});
  }
  if (!welcome) return fail(welcome.error().code, "{}: {}", channel.peer(), welcome.error().text());
  if (std::exchange(is_away_, false)) log::info("connected to {}", channel.peer());
  id_ ? member_.on_resume(welcome->durable(), channel) : begin_anew(*welcome);
  pulse_.schedule();

  Status status;
  while (status) {
    status = [&]() -> Status {
      const Frame frame = TRY(receive());
      return frame.is_answer() ? uplink_.take_answer(frame) : member_.on_notice(frame);
    }();
  }
  is_away_ = !ended_;
  if (is_away_) log::warning("waiting for a server, as {}", status.error().text());
  return status;
}

// Renewals are dealt with here.
Result<Frame> Membership::receive() {
  while (true) {
    const Frame frame = TRY(channel_->receive());
    silent_beats_ = 0;
    if (frame.kind != MessageKind::kRenew) return frame;
    const auto renewal = TRY(frame.parse<wire::Renew>());
    const Instant asked_at = std::min(Instant(1ns * renewal.sent_ns()), world_.loop.now());
    const Duration lease = std::clamp<Duration>(1ns * renewal.lease_ns(), 0ns, 24h);
    uplink_.renew(asked_at, asked_at + (lease - (lease / kDriftDivisor) - kLeaseMargin));
    if (uplink_.lease_ends() > world_.loop.now()) {
      lease_watch_.schedule(uplink_.lease_ends() - world_.loop.now());
    }
  }
}

Result<wire::Hello::Reply> Membership::greet() {
  wire::Hello hello;
  hello.set_protocol_version(kProtocolVersion);
  hello.set_filesystem(filesystem_);
  to_wire(Presence{id_.value_or(kOwnerClaim), world_.host}, hello.mutable_presence());
  channel_->notify(hello);
  const Frame frame = TRY(receive());
  if (!frame.is_answer()) return fail(EPROTO, "it gave no answer");
  wire::Hello::Reply welcome;
  TRY(frame.parse_answer(welcome));
  TRY(require_known_features(welcome.features(), "the server", "this host"));
  return welcome;
}

void Membership::begin_anew(const wire::Hello::Reply& welcome) {
  id_ = ClientId{welcome.client()};
  filesystem_ = welcome.filesystem();
  uplink_.begin_joining();
  uplink_.connect(*channel_);
  joining_.spawn([this, welcome] {
    Status joined = member_.on_welcome(welcome, earlier_id_);
    if (!uplink_.health()) return;
    uplink_.end_joining();
    member_.on_joined();
    if (first_outcome_ && !joined) log::error("{}", joined.error().text());
    if (!first_outcome_) first_outcome_ = std::move(joined);
    changed_.notify_all();
  });
}

// Silence is counted in beats, so a client that was itself frozen does not blame the server.
void Membership::beat() {
  if (channel_ == nullptr) return;
  if (++silent_beats_ > kMostSilentBeats) return channel_->close();
  wire::Renew renewal;
  renewal.set_sent_ns(world_.loop.now().time_since_epoch().count());
  channel_->notify(renewal);
  pulse_.schedule(kBeatInterval);
}

void Membership::watch_lease() {
  const Duration left = uplink_.lease_ends() - world_.loop.now();
  if (left > 0ns) return lease_watch_.schedule(left);
  if (!ended_) member_.on_lapse();
}

}  // namespace sanfs::client
