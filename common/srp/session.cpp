#include "common/srp/session.h"

#include <absl/cleanup/cleanup.h>

#include <mutex>

namespace sanfs::srp {
namespace {

// As Linux has them.
constexpr size_t kImmediateOffset = 80;
constexpr size_t kLongestRequestBytes = kImmediateOffset + (8 * kKiB);

constexpr Duration kLoginPatience = 30s;
constexpr Duration kBeatInterval = 2s;
constexpr size_t kMostSilentBeats = 4;
constexpr uint64_t kPingTag = 0;

struct CommandMessage {
  Command command;
  std::array<std::byte, kImmediateOffset - sizeof(Command)> descriptor{};
};

Status outcome_of(const Response& response, Bytes sense_bytes) {
  const auto status = static_cast<uint32_t>(response.status) << 24;
  if (status == 0) {
    constexpr uint8_t kShort =
        Response::kInUnderflow | Response::kOutUnderflow | Response::kOutOverflow;
    return (response.flags & kShort) == 0 ? Status() : refuse(Refusal::kBadDescriptor);
  }
  const Sense* sense = consume<Sense>(sense_bytes);
  if (sense == nullptr) return refuse(Refusal{status});
  return refuse(Refusal{status | ((sense->key & 0xfU) << 16) | sense->code});
}

}  // namespace

Session::Session(Loop& loop, std::unique_ptr<Link> link)
    : link_(std::move(link)), pulse_(loop, [this] { beat(); }), fibers_(loop) {}

Result<std::unique_ptr<Session>> Session::log_in(Loop& loop, std::unique_ptr<Link> link,
                                                 const Identities& identities) {
  std::unique_ptr<Session> session(new Session(loop, std::move(link)));
  Chore deadline(loop, [&link = *session->link_] { link.close(); });
  deadline.schedule(kLoginPatience);
  TRY(session->greet(identities));
  session->fibers_.spawn([&it = *session] {
    while (it.health_) {
      if (const Status taken = it.take_response(); !taken) it.lose(taken.error());
    }
  });
  return session;
}

Status Session::greet(const Identities& identities) {
  TRY(link_->send(packed_bytes(Login{.formats = kDirectAndIndirect,
                                     .flags = kImmediateData,
                                     .longest_request = kLongestRequestBytes,
                                     .initiator = identities.initiator,
                                     .target = identities.target,
                                     .immediate_offset = kImmediateOffset}),
                  {}));
  const Bytes answer = TRY(link_->receive());
  if (answer.size() >= sizeof(LoginRejected) && view_as<Opcode>(answer) == Opcode::kLoginRejected) {
    return fail(EACCES, "{} refused the login (reason {:#x})", link_->peer(),
                raw(view_as<LoginRejected>(answer).reason.get()));
  }
  if (answer.size() < sizeof(LoginAccepted) || view_as<Opcode>(answer) != Opcode::kLoginAccepted) {
    return fail(EPROTO, "{} does not speak SRP", link_->peer());
  }
  const auto& accepted = view_as<LoginAccepted>(answer);
  if (identities.proof && accepted.proof != *identities.proof) {
    return fail(EKEYREJECTED, "{} is not the target that has the cluster key", link_->peer());
  }
  if ((accepted.flags & kImmediateData) != 0 && accepted.longest_request >= kLongestRequestBytes) {
    immediate_bytes_ = kLongestRequestBytes - kImmediateOffset;
  }
  credits_ = std::min<int64_t>(accepted.credits, Link::kMostUnreadMessages);
  return credits_ > 1 ? Status() : fail(EPROTO, "{} gave no credit", link_->peer());
}

Status Session::execute(const Request& request) {
  ++executing_;
  Call call;
  const Result<Status> outcome = send_and_wait(request, call);
  if (!outcome) lose(outcome.error());
  if (--executing_ == 0 && !health_) changed_.notify_all();
  return outcome.value_or(health_);
}

// The outer failure is the link's.
Result<Status> Session::send_and_wait(const Request& request, Call& call) {
  pulse_.schedule(kBeatInterval);
  {
    const std::scoped_lock turn(credit_queue_);
    changed_.wait([&] { return !health_ || credits_ > 1; });  // The last is for task management.
    TRY(health_);
    --credits_;
  }
  const uint64_t tag = ++last_tag_;
  CommandMessage message{{.tag = tag, .cdb = request.cdb}};
  Bytes immediate;
  std::unique_ptr<Region> region;
  if (!request.out.empty() && request.out.size() <= immediate_bytes_) {
    message.command.formats = raw(Format::kImmediate) << 4;
    edit_as<ImmediateDescriptor>(message.descriptor) = {request.out.size()};
    immediate = request.out;
  } else if (!request.out.empty() || !request.in.empty()) {
    const bool is_out = request.in.empty();
    const MutableBytes memory =
        is_out ? MutableBytes(const_cast<std::byte*>(request.out.data()), request.out.size())
               : request.in;
    region = TRY(link_->expose(memory, is_out ? Rights::kRead : Rights::kWrite));
    message.command.formats = raw(Format::kDirect) << (is_out ? 4 : 0);
    edit_as<DirectDescriptor>(message.descriptor) = {region->remote().address, region->remote().key,
                                                     memory.size()};
  }
  calls_.emplace(tag, &call);
  const absl::Cleanup forget = [&] { calls_.erase(tag); };
  TRY(link_->send(packed_bytes(message), immediate));
  call.ended.wait([&] { return call.outcome || !health_; });
  if (!call.outcome) return fail(health_.error());
  return Result<Status>(std::in_place, std::move(*call.outcome));
}

Status Session::take_response() {
  Bytes message = TRY(link_->receive());
  const Response* response = consume<Response>(message);
  if (response == nullptr || response->opcode != Opcode::kResponse) {
    return fail(EPROTO, "{} sent something other than a response", link_->peer());
  }
  silent_beats_ = 0;
  credits_ = std::min<int64_t>(credits_ + response->credits, Link::kMostUnreadMessages);
  changed_.notify_all();
  if (response->tag == kPingTag && std::exchange(is_pinging_, false)) return {};
  const auto call = calls_.extract(response->tag);
  if (!call) return fail(EPROTO, "{} answered a command that was not sent", link_->peer());
  call.mapped()->outcome = outcome_of(*response, message);
  call.mapped()->ended.notify_all();
  return {};
}

// Silence is counted in beats, so an initiator that was itself frozen does not blame the target.
void Session::beat() {
  if (executing_ == 0 || !health_) {
    silent_beats_ = 0;
    return;
  }
  pulse_.schedule(kBeatInterval);
  if (++silent_beats_ > kMostSilentBeats) {
    return lose({ETIMEDOUT, fmt::format("{} does not answer", link_->peer())});
  }
  if (silent_beats_ == 1 || std::exchange(is_pinging_, true)) return;
  --credits_;
  fibers_.spawn([this] {
    std::ignore =
        link_->send(packed_bytes(Management{
                        .tag = kPingTag, .function = Function::kAbortTask, .task = kPingTag}),
                    {});
  });
}

void Session::lose(const Error& why) {
  if (!health_) return;
  health_ = fail(why);
  link_->close();
  for (const auto& [tag, call] : calls_) call->ended.notify_all();
  changed_.notify_all();
  if (on_loss_) on_loss_();
}

void Session::end() {
  lose({ECONNABORTED, "the session has ended"});
  changed_.wait([&] { return executing_ == 0; });
}

}  // namespace sanfs::srp
