#pragma once

#include "common/protocol/channel.h"
#include "mds/store/store.h"

namespace sanfs::mds {

// All that the server tells one peer, in order. It can be made to wait for the journal.
class Outbox {
 public:
  Outbox(Loop& loop, Channel& channel, Store& store)
      : channel_(channel), store_(store), releaser_(loop, [this] { release(); }) {}

  void send(MessageKind kind, uint64_t call, const google::protobuf::MessageLite& message);
  template <class Notice>
  void notify(const Notice& notice) {
    send(kind_of(notice), 0, notice);
  }
  // What is sent from now on leaves only when all that has been committed is durable.
  void hold();
  void close() { channel_.close(); }

 private:
  void release();

  Channel& channel_;
  Store& store_;
  std::optional<Sequence> awaited_;
  ByteVector held_;
  Chore releaser_;
};

}  // namespace sanfs::mds
