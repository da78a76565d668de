#pragma once

#include <deque>

#include "common/net/stream.h"
#include "mds/tree/filesystem.h"

namespace sanfs::mds {

// A server that waits for another to fail. Until it has taken over, it tells whoever connects why
// it has not; from then on it hands them to the server.
class Standby final : public Listener {
 public:
  Standby(World& world, Listener& listener);
  ~Standby() override { close(); }

  // Null if the listener is closed first.
  Result<std::unique_ptr<Filesystem>> take_over(const std::vector<std::string>& paths,
                                                const Filesystem::Options& options);

  Result<std::unique_ptr<Stream>> accept() override;
  void close() override;

 private:
  void receive();
  void turn_away(std::unique_ptr<Stream> stream);

  World& world_;
  Listener& listener_;
  std::optional<std::string> obstacle_ = "it is starting";
  bool closed_ = false;
  std::deque<std::unique_ptr<Stream>> arrivals_;
  Condition changed_;
  TaskGroup receiving_;
};

}  // namespace sanfs::mds
