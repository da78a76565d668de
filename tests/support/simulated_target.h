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

  // The first is called "target". Number n is "target-n", and its disks are "n-pool0" and so on.
  explicit Target(Site& site, size_t number = 0) : site_(site), number_(number) { start(); }
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target() { kill(); }

  void start(const target::Control::Options& options = {});
  void kill();
  // Kills it too.
  void cut_power();
  [[nodiscard]] Fate& fate() const;

  [[nodiscard]] Address address() const;
  // How far its addresses lie past the first one's.
  static size_t offset_of(const Address& target);

  void add_disk(uint64_t bytes);
  // The flash is the disk "pool-flash-VOLUME".
  void attach_tiers(const std::string& volume, uint64_t bytes);
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request) {
    const auto dial = [&] {
      return site_.network.dial(kTcpAddress + offset_of(address()), site_.network.new_fate());
    };
    return TRY(srp::call_target(site_.loop, dial))->call(request);
  }

 private:
  struct Run;

  [[nodiscard]] std::string disk_prefix() const;
  wire::AddDisk make_disk(const std::string& path, uint64_t bytes);

  Site& site_;
  size_t number_;
  std::map<std::string, std::string> records_;
  std::shared_ptr<Run> run_;
};

// Links over the streams that it accepts.
std::unique_ptr<LinkListener> listen_for_links(Loop& loop, std::unique_ptr<Listener> streams);

}  // namespace sanfs::test
