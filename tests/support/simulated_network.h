#pragma once

#include "common/io/sync.h"
#include "common/net/stream.h"
#include "tests/support/testing.h"

namespace sanfs::test {

// Streams in memory, which deliver late and in pieces.
class SimulatedListener final : public Listener {
 public:
  // Both directions of one connection.
  struct Link {
    void cut() {
      is_cut = true;
      changed.notify_all();
    }

    std::array<ByteVector, 2> unread;
    bool is_cut = false;
    Condition changed;
  };

  SimulatedListener(Loop& loop, SeededRandom& random) : loop_(loop), random_(random) {}

  // The caller keeps `link` if it wants to cut it.
  std::unique_ptr<Stream> connect(const std::shared_ptr<Link>& link = std::make_shared<Link>());

  Result<std::unique_ptr<Stream>> accept() override;
  void close() override;

 private:
  Loop& loop_;
  SeededRandom& random_;
  std::deque<std::unique_ptr<Stream>> waiting_;
  bool closed_ = false;
  Condition changed_;
};

}  // namespace sanfs::test
