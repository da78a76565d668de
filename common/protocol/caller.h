#pragma once

#include "common/protocol/channel.h"

namespace sanfs {

// Asks the metadata server, or a target, one thing at a time.
class Caller {
 public:
  Caller(Loop& loop, std::unique_ptr<Stream> stream) : channel_(loop, std::move(stream)) {}

  template <class Request>
  Result<typename Request::Reply> call(const Request& request) {
    channel_.send(kind_of(request), 0, request);
    const Frame frame = TRY(channel_.receive());
    if (!frame.is_answer()) return fail(EPROTO, "{} gave no answer", channel_.peer());
    typename Request::Reply reply;
    TRY(frame.parse_answer(reply));
    return reply;
  }

  void close() { channel_.close(); }

 private:
  Channel channel_;
};

// Of the features that `speaker` has named in a Hello or its reply.
Status require_known_features(uint64_t features, std::string_view speaker, std::string_view hearer);

// Connects to the first of `servers` that serves. Fails with what is wrong with each.
Result<std::unique_ptr<Caller>> find_server(Loop& loop, const std::vector<Dialer>& servers);

}  // namespace sanfs
