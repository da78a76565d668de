#include "common/protocol/channel.h"

#include <cstring>

namespace sanfs {
namespace {

constexpr size_t kInboxBytes = 32 * kKiB;

struct FrameHeader {
  Big<uint32_t> body_bytes;
  Big<MessageKind> kind;
  Big<uint64_t> call;
};
static_assert(sizeof(FrameHeader) == 16);

}  // namespace

Status Frame::parse_into(google::protobuf::MessageLite& message) const {
  if (message.ParseFromArray(body.data(), static_cast<int>(body.size()))) return {};
  return fail(EPROTO, "received a malformed {}", message.GetTypeName());
}

Status Frame::parse_answer(google::protobuf::MessageLite& reply) const {
  if (kind == MessageKind::kReply) return parse_into(reply);
  const auto failure = TRY(parse<wire::Failure>());
  return fail(Error{failure.code(), failure.message()});
}

wire::Failure failure_of(const Error& error) {
  wire::Failure failure;
  failure.set_code(error.code);
  failure.set_message(error.message);
  return failure;
}

Failure lacks_admin_key() {
  return fail(EPERM,
              "this needs the admin key, which lies beside the cluster key with '.admin' after its "
              "name, both here and on the server");
}

void encode_frame(ByteVector& out, MessageKind kind, uint64_t call,
                  const google::protobuf::MessageLite& message) {
  const auto size = static_cast<uint32_t>(message.ByteSizeLong());
  out.resize(out.size() + sizeof(FrameHeader) + size);
  edit_as<FrameHeader>(std::span(out).last(sizeof(FrameHeader) + size)) = {size, kind, call};
  message.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(std::span(out).last(size).data()));
}

Channel::Channel(Loop& loop, std::unique_ptr<Stream> stream)
    : stream_(std::move(stream)), outgoing_(loop, *stream_) {}

void Channel::send(MessageKind kind, uint64_t call, const google::protobuf::MessageLite& message) {
  outgoing_.add([&](ByteVector& queued) { encode_frame(queued, kind, call, message); });
}

Status Channel::buffer_at_least(size_t bytes) {
  if (inbox_end_ - inbox_begin_ >= bytes) return {};
  inbox_.resize(std::max({inbox_.size(), bytes, kInboxBytes}));
  std::memmove(inbox_.data(), inbox_.data() + inbox_begin_, inbox_end_ - inbox_begin_);
  inbox_end_ -= std::exchange(inbox_begin_, 0);
  while (inbox_end_ < bytes) {
    const size_t received = TRY(stream_->read(std::span(inbox_).subspan(inbox_end_)));
    inbox_end_ += received;
  }
  return {};
}

Result<Frame> Channel::receive() {
  TRY(buffer_at_least(sizeof(FrameHeader)));
  const FrameHeader header = view_as<FrameHeader>(Bytes(inbox_).subspan(inbox_begin_));
  if (header.body_bytes > kLargestMessageBytes) {
    return fail(EMSGSIZE, "{} sent a message of {} bytes", peer(), header.body_bytes.get());
  }
  inbox_begin_ += sizeof(FrameHeader);
  TRY(buffer_at_least(header.body_bytes));
  const Bytes body = Bytes(inbox_).subspan(inbox_begin_, header.body_bytes);
  inbox_begin_ += body.size();
  return Frame{header.kind, header.call, body};
}

}  // namespace sanfs
