#include "common/net/send_queue.h"

#include "common/base/units.h"

namespace sanfs {
namespace {

constexpr size_t kSmallestLoanBytes = 16 * kKiB;

}  // namespace

SendQueue::Piece& SendQueue::open_piece() {
  if (writer_.running() == 0) writer_.spawn([this] { write_all(); });
  if (!pieces_.empty() && pieces_.back().lent.empty()) return pieces_.back();
  ++pieces_begun_;
  return pieces_.emplace_back();
}

void SendQueue::add(Bytes bytes) {
  if (!bytes.empty()) add([&](ByteVector& queued) { append(queued, bytes); });
}

void SendQueue::add(absl::FunctionRef<void(ByteVector&)> write) {
  if (backlog_bytes_ > kLargestBacklogBytes) close();
  if (closed_) return;
  ByteVector& queued = open_piece().copied;
  const size_t before = queued.size();
  write(queued);
  backlog_bytes_ += queued.size() - before;
}

uint64_t SendQueue::lend(Bytes bytes) {
  if (closed_ || bytes.size() < kSmallestLoanBytes) {
    add(bytes);
    return 0;
  }
  open_piece().lent = bytes;
  return pieces_begun_;
}

void SendQueue::wait_for(uint64_t ticket) {
  progressed_.wait([&] { return is_done_with(ticket); });
}

bool SendQueue::wait_for(Loop& loop, Duration patience, uint64_t ticket) {
  return progressed_.wait_for(loop, patience, [&] { return is_done_with(ticket); });
}

void SendQueue::write_all() {
  const auto write = [&](Bytes bytes, bool is_last) {
    if (closed_ || bytes.empty()) return;
    if (!(is_last && pieces_.empty() ? stream_.write(bytes) : stream_.write_part(bytes))) close();
  };
  while (!pieces_.empty()) {
    const Piece piece = std::move(pieces_.front());
    pieces_.pop_front();
    backlog_bytes_ -= piece.copied.size();
    write(piece.copied, piece.lent.empty());
    write(piece.lent, true);
    ++pieces_done_;
    progressed_.notify_all();
  }
}

void SendQueue::close() {
  if (!std::exchange(closed_, true)) stream_.close();
}

}  // namespace sanfs
