#pragma once

#include "common/io/sync.h"

namespace sanfs::client {

// Orders the I/O to a file's blocks. A holder waits only for those that asked before it, overlap
// it, and are not both readers.
class RangeLock {
 public:
  struct Request {
    BlockRange blocks;
    bool exclusive = false;
  };

  class Guard {
   public:
    Guard(RangeLock& lock, Request request);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

   private:
    RangeLock& lock_;
    std::list<Request>::iterator request_;
  };

  [[nodiscard]] Guard shared(BlockRange blocks) { return {*this, {blocks, false}}; }
  [[nodiscard]] Guard exclusive(BlockRange blocks) { return {*this, {blocks, true}}; }

  [[nodiscard]] bool idle() const { return requests_.empty(); }

 private:
  std::list<Request> requests_;
  Condition released_;
};

}  // namespace sanfs::client
