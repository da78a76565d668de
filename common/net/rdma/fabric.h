#pragma once

#include <functional>
#include <list>
#include <map>

#include "common/io/host_loop.h"
#include "common/io/sync.h"
#include "common/net/address.h"
#include "common/net/link.h"

struct ibv_context;

namespace sanfs {

// This host's RDMA devices, which may come and go, or not be there at all. It outlives its links.
class Fabric {
 public:
  explicit Fabric(HostLoop& loop);
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric();

  Result<std::unique_ptr<Link>> connect(const Address& address);
  // Serves `address` whenever a device has it. If its links share their keys, memory that is
  // exposed on many is pinned once, and a peer that is accepted on any can reach it.
  enum class Keys : uint8_t { kOwn, kShared };
  std::unique_ptr<LinkListener> listen(const Address& address, Keys keys = Keys::kOwn);

  // For links. Calls `on_loss` if the port goes down or its device fails, while the watch lasts.
  struct PortWatch {
    ibv_context* device = nullptr;
    int port = 0;
    std::function<void()> on_loss;
  };
  using Watch = std::shared_ptr<PortWatch>;
  Watch watch(PortWatch watch);

  [[nodiscard]] HostLoop& loop() const { return loop_; }

 private:
  struct Device;

  void take_events(ibv_context* device);

  HostLoop& loop_;
  std::list<PortWatch> watches_;
  std::map<ibv_context*, std::weak_ptr<Device>> devices_;
};

}  // namespace sanfs
