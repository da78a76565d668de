#pragma once

#include <deque>
#include <map>

#include "common/net/stream.h"
#include "tests/support/fate.h"
#include "tests/support/testing.h"

namespace sanfs::test {

// Streams in memory, which deliver late and in pieces. An address is a small number.
class Network {
 public:
  using FatePointer = std::shared_ptr<Fate>;

  Network(Loop& loop, SeededRandom& random) : loop_(loop), random_(random) {}

  FatePointer new_fate() { return std::make_shared<Fate>(changed_); }
  std::unique_ptr<Listener> listen(size_t address, FatePointer fate);
  Result<std::unique_ptr<Stream>> dial(size_t address, const FatePointer& fate);
  // Resets one connection, and loses what is in it.
  void cut_any();

 private:
  struct Link;
  class End;
  class Port;

  Loop& loop_;
  SeededRandom& random_;
  Condition changed_;
  std::map<size_t, Port*> ports_;
  std::vector<std::weak_ptr<Link>> links_;
};

}  // namespace sanfs::test
