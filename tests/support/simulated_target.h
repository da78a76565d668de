#pragma once

#include "srp-target/server.h"
#include "tests/support/process.h"

namespace sanfs::test {

// A real storage target, whose disks are "pool0" and so on, and whose records outlast it.
class Target {
 public:
  // Where streams reach it, and where links do, as if by RDMA.
  static constexpr size_t kTcpAddress = 2;
  static constexpr size_t kRdmaAddress = 3;

  explicit Target(Site& site) : site_(site) { start(); }
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target() { kill(); }

  void start(const target::Control::Options& options = {});
  void kill();
  // Kills it too.
  void cut_power();
  [[nodiscard]] Fate& fate() const;

  void add_disk(uint64_t bytes);
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request) {
    const auto dial = [&] { return site_.network.dial(kTcpAddress, site_.network.new_fate()); };
    return TRY(srp::call_target(site_.loop, dial))->call(request);
  }

 private:
  struct Run;

  Site& site_;
  std::map<std::string, std::string> records_;
  std::shared_ptr<Run> run_;
};

// Links over the streams that it accepts.
std::unique_ptr<LinkListener> listen_for_links(Loop& loop, std::unique_ptr<Listener> streams);

}  // namespace sanfs::test
