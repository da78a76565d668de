#include "client/data/range_lock.h"

namespace sanfs::client {

RangeLock::Guard::Guard(RangeLock& lock, Request request)
    : lock_(lock), request_(lock.requests_.insert(lock.requests_.end(), request)) {
  lock_.released_.wait([&] {
    return std::none_of(lock_.requests_.begin(), request_, [&](const Request& earlier) {
      return (earlier.exclusive || request.exclusive) && earlier.blocks.overlaps(request.blocks);
    });
  });
}

RangeLock::Guard::~Guard() {
  lock_.requests_.erase(request_);
  lock_.released_.notify_all();
}

}  // namespace sanfs::client
