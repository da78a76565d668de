#include "common/protocol/caller.h"

namespace sanfs {

Caller::Caller(Loop& loop, std::unique_ptr<Stream> stream, Observer* observer)
    : channel_(loop, std::move(stream)), observer_(observer), receiver_(loop) {
  receiver_.spawn([this] { receive_all(); });
}

void Caller::close() {
  channel_.close();
  receiver_.join();
}

uint64_t Caller::count_messages() {
  if (observer_ != nullptr) observer_->before_sending();
  return messages_;
}

Status Caller::exchange(MessageKind kind, const google::protobuf::MessageLite& request,
                        google::protobuf::MessageLite& reply) {
  TRY(connected_);
  messages_ = count_messages() + 1;
  Call call{this_fiber(), reply};
  calls_[++last_call_] = &call;
  channel_.send(kind, last_call_, request);
  suspend();
  return std::move(call.status);
}

Status Caller::receive_one() {
  const Frame frame = TRY(channel_.receive());
  if (frame.kind != MessageKind::kReply && frame.kind != MessageKind::kFailure) {
    return observer_ != nullptr ? observer_->on_notice(frame) : Status();
  }
  const auto found = calls_.find(frame.call);
  if (found == calls_.end()) return fail(EPROTO, "received an answer to no question");
  Call& call = *found->second;
  if (frame.kind == MessageKind::kReply) {
    TRY(frame.parse_into(call.reply));
  } else {
    const auto failure = TRY(frame.parse<wire::Failure>());
    call.status = fail(Error{failure.code(), failure.message()});
  }
  calls_.erase(found);
  wake(call.fiber);
  return {};
}

void Caller::receive_all() {
  Status status;
  while (status) status = receive_one();
  channel_.close();
  connected_ = fail(EIO, "the metadata server is gone: {}", status.error().text());
  for (const auto& [number, call] : std::exchange(calls_, {})) {
    call->status = connected_;
    wake(call->fiber);
  }
  if (observer_ != nullptr) observer_->on_disconnect(connected_.error());
}

}  // namespace sanfs
