#pragma once

#include "common/net/send_queue.h"
#include "common/protocol/messages.h"

namespace sanfs {

struct Frame {
  MessageKind kind{};
  uint64_t call = 0;  // Pairs a reply with its request.
  Bytes body;

  Status parse_into(google::protobuf::MessageLite& message) const;
  [[nodiscard]] bool is_answer() const {
    return kind == MessageKind::kReply || kind == MessageKind::kFailure;
  }
  // An answer's reply, or the failure that it carries.
  Status parse_answer(google::protobuf::MessageLite& reply) const;

  template <class Message>
  [[nodiscard]] Result<Message> parse() const {
    Message message;
    TRY(parse_into(message));
    return message;
  }
};

wire::Failure failure_of(const Error& error);
Failure lacks_admin_key();
// Appends a whole frame.
void encode_frame(ByteVector& out, MessageKind kind, uint64_t call,
                  const google::protobuf::MessageLite& message);

// Messages over a stream. Sending never waits, so messages leave in the order of the changes that
// they report, and those sent in one turn of the loop share a write.
class Channel {
 public:
  static constexpr size_t kLargestMessageBytes = 16 * kMiB;

  Channel(Loop& loop, std::unique_ptr<Stream> stream);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(); }

  void send(MessageKind kind, uint64_t call, const google::protobuf::MessageLite& message);

  void send_encoded(Bytes frames) { outgoing_.add(frames); }
  template <class Notice>
  void notify(const Notice& notice) {
    send(kind_of(notice), 0, notice);
  }

  // The frame's body lasts until the next call.
  Result<Frame> receive();

  void close() { outgoing_.close(); }
  [[nodiscard]] std::string peer() const { return stream_->peer(); }
  [[nodiscard]] bool is_admin() const { return stream_->is_admin(); }

 private:
  Status buffer_at_least(size_t bytes);

  std::unique_ptr<Stream> stream_;
  ByteVector inbox_;
  size_t inbox_begin_ = 0;
  size_t inbox_end_ = 0;
  SendQueue outgoing_;
};

}  // namespace sanfs
