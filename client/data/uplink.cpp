#include "client/data/uplink.h"

#include <algorithm>

namespace sanfs::client {
namespace {

// Well below what the server takes, and below the slots that a call's number has room for.
constexpr size_t kMostCalls = 16000;

bool is_for_joining(MessageKind kind) {
  return kind == MessageKind::kListAgs || kind == MessageKind::kAttach;
}

// These make sense only with what the client holds, and an eviction waits for their callers.
bool relies_on_holdings(MessageKind kind) {
  using enum MessageKind;
  constexpr std::array kKinds{kGetLayout,  kReserve,  kGiveBack,     kCommit,
                              kTruncate,   kAllocate, kPunch,        kNoteReads,
                              kGetCredits, kLocate,   kGetAllowance, kReturnAllowances};
  return std::ranges::contains(kKinds, kind);
}

}  // namespace

uint64_t Uplink::count_messages() {
  preface_();
  return messages_;
}

Status Uplink::exchange(MessageKind kind, const google::protobuf::MessageLite& request,
                        google::protobuf::MessageLite& reply) {
  if (state_ == State::kClosed || relies_on_holdings(kind) || is_for_joining(kind)) TRY(health_);
  if (!is_member() && relies_on_holdings(kind)) return fail(EIO, "this mount has been evicted");
  if (calls_.size() >= kMostCalls)
    return fail(EIO, "over {} calls wait for the server", kMostCalls);
  Call call{kind, request, reply, preface_()};
  ++messages_;
  const uint64_t number = (++last_call_ << kSlotBits) | (has_receipt(kind) ? take_slot() : 0);
  calls_[number] = &call;
  send(number, call);
  suspend();
  return std::move(call.status);
}

uint16_t Uplink::take_slot() {
  if (free_slots_.empty()) return ++last_slot_;
  const uint16_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void Uplink::send(uint64_t number, Call& call) {
  if (channel_ == nullptr || !(is_member() || is_for_joining(call.kind))) return;
  call.was_sent = true;
  channel_->send(call.kind, number, call.request);
}

void Uplink::send_again(absl::FunctionRef<void(uint64_t logged)> catch_up) {
  for (const auto& [number, call] : calls_) {
    catch_up(call->logged);
    send(number, *call);
  }
}

Status Uplink::take_answer(const Frame& frame) {
  const auto found = calls_.find(frame.call);
  if (found == calls_.end()) return fail(EPROTO, "received an answer to no question");
  finish(frame.call, frame.parse_answer(found->second->reply));
  return {};
}

void Uplink::finish(uint64_t number, Status status) {
  Call& call = *calls_.extract(number).mapped();
  if (slot_of(number) != 0) free_slots_.push_back(slot_of(number));
  call.status = std::move(status);
  wake(call.fiber);
}

void Uplink::renew(Instant asked_at, Instant until) {
  if (until <= lease_ends_) return;
  renewed_at_ = asked_at;
  lease_ends_ = until;
  changed_.notify_all();
}

Status Uplink::await_lease() {
  changed_.wait([&] { return has_lease() || state_ == State::kClosed; });
  return health_;
}

Status Uplink::await_same_lease() {
  changed_.wait([&] { return has_lease() || !is_member(); });
  return is_member() || !health_ ? health_ : fail(EIO, "this mount has been evicted");
}

Status Uplink::await_renewal() {
  changed_.wait([&, since = loop_.now()] { return renewed_at_ >= since || !is_member(); });
  return await_same_lease();
}

void Uplink::enter(State state, Status health) {
  if (state_ == State::kClosed) return;
  state_ = state;
  health_ = std::move(health);
  changed_.notify_all();
}

void Uplink::on_eviction(const Error& why) {
  enter(State::kEvicted, fail(why));
  lease_ends_ = {};
  for (const auto& [number, call] : std::map(calls_)) {
    if (relies_on_holdings(call->kind) || is_for_joining(call->kind) ||
        (call->was_sent && has_receipt(call->kind))) {
      finish(number, fail(why));
    }
  }
}

void Uplink::begin_joining() { enter(State::kJoining, {}); }

void Uplink::end_joining() {
  if (state_ != State::kJoining) return;
  enter(State::kMember, {});
  for (const auto& [number, call] : calls_) {
    call->logged = 0;  // The log has begun again.
    if (!is_for_joining(call->kind)) send(number, *call);
  }
}

void Uplink::close(const Error& why) {
  enter(State::kClosed, fail(why));
  while (!calls_.empty()) finish(calls_.begin()->first, health_);
}

}  // namespace sanfs::client
