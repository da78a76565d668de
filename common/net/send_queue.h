#pragma once

#include <absl/functional/function_ref.h>

#include <deque>

#include "common/io/sync.h"
#include "common/net/stream.h"

namespace sanfs {

// Bytes on their way into a stream. Adding to it never waits, and what is added in one turn of the
// loop shares a write. A failure closes the stream.
class SendQueue {
 public:
  // Of bytes that it has copied. A peer that lets this much pile up unread is cut off.
  static constexpr size_t kLargestBacklogBytes = 256 * kMiB;

  SendQueue(Loop& loop, Stream& stream) : stream_(stream), writer_(loop) {}

  void add(Bytes bytes);
  // The same, for bytes that `write` appends where they are to wait.
  void add(absl::FunctionRef<void(ByteVector&)> write);
  // Large runs of bytes are not copied, and must stay as they are until `wait_for` has returned.
  // Returns the ticket for that.
  uint64_t lend(Bytes bytes);
  [[nodiscard]] bool is_done_with(uint64_t ticket) const { return ticket <= pieces_done_; }
  void wait_for(uint64_t ticket);
  bool wait_for(Loop& loop, Duration patience, uint64_t ticket);

  void close();

 private:
  struct Piece {
    ByteVector copied;
    Bytes lent;  // Follows what was copied.
  };

  Piece& open_piece();
  void write_all();

  Stream& stream_;
  bool closed_ = false;
  std::deque<Piece> pieces_;
  size_t backlog_bytes_ = 0;
  uint64_t pieces_begun_ = 0;
  uint64_t pieces_done_ = 0;
  Condition progressed_;
  TaskGroup writer_;
};

}  // namespace sanfs
