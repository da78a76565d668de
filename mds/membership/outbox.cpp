#include "mds/membership/outbox.h"

namespace sanfs::mds {

void Outbox::send(MessageKind kind, uint64_t call, const google::protobuf::MessageLite& message) {
  awaited_ ? encode_frame(held_, kind, call, message) : channel_.send(kind, call, message);
}

void Outbox::hold() {
  awaited_ = store_.journal().last_sequence();
  releaser_.schedule();
}

void Outbox::release() {
  if (!awaited_) return;
  const Sequence sequence = *awaited_;
  const ByteVector frames = std::exchange(held_, {});
  if (!store_.sync(sequence)) close();
  channel_.send_encoded(frames);
  if (awaited_ != sequence) return;
  awaited_.reset();
  channel_.send_encoded(std::exchange(held_, {}));
}

}  // namespace sanfs::mds
