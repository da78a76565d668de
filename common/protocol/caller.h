#pragma once

#include <map>

#include "common/protocol/channel.h"

namespace sanfs {

// The asking end of a connection to the metadata server. Any number of fibers may call at once.
class Caller {
 public:
  // Called in the order of arrival. No method may wait.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual Status on_notice(const Frame& frame) = 0;
    virtual void on_disconnect(const Error& why) = 0;
    virtual void before_sending() = 0;
  };

  Caller(Loop& loop, std::unique_ptr<Stream> stream, Observer* observer = nullptr);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { close(); }

  template <class Request>
  Result<typename Request::Reply> call(const Request& request) {
    typename Request::Reply reply;
    TRY(exchange(kind_of(request), request, reply));
    return reply;
  }

  template <class Notice>
  void notify(const Notice& notice) {
    messages_ = count_messages() + 1;
    channel_.notify(notice);
  }

  // How many have been sent, with any that the observer has been holding back.
  uint64_t count_messages();

  // An error once the connection has ended.
  [[nodiscard]] const Status& connected() const { return connected_; }

  // Returns when the observer has been told.
  void close();

 private:
  struct Call {
    Fiber& fiber;
    google::protobuf::MessageLite& reply;
    Status status;
  };

  Status exchange(MessageKind kind, const google::protobuf::MessageLite& request,
                  google::protobuf::MessageLite& reply);
  Status receive_one();
  void receive_all();

  Channel channel_;
  Observer* observer_;
  Status connected_;
  uint64_t last_call_ = 0;
  uint64_t messages_ = 0;
  std::map<uint64_t, Call*> calls_;
  TaskGroup receiver_;
};

}  // namespace sanfs
