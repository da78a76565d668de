#pragma once

#include <functional>

#include "common/srp/control.h"
#include "common/srp/session.h"

namespace sanfs::srp {

// Logs one initiator in to one logical unit, as often as it is asked to.
class Connector {
 public:
  virtual ~Connector() = default;
  virtual Result<std::unique_ptr<Session>> connect() = 0;
  // Only over RDMA. Either kind of login ends the initiator's last one.
  virtual Result<std::unique_ptr<Session>> connect_directly() { return fail(ENOTSUP); }
};

// The ways to one of our targets.
struct Portal {
  Dialer dial;  // It proves the cluster key.
  std::function<Result<std::unique_ptr<Link>>(const Address&)> dial_rdma;
  std::string key_file;
};

using FindPortal = std::function<Result<Portal>(const Address&)>;

// One request, to a target that may be silent.
template <class Request>
Result<typename Request::Reply> ask_briefly(Loop& loop, const Portal& portal,
                                            const Request& request) {
  constexpr Duration kPatience = 10s;
  const auto target = TRY(call_target(loop, portal.dial));
  Chore deadline(loop, [&] { target->close(); });
  deadline.schedule(kPatience);
  return target->call(request);
}

// Asks over TCP for a ticket, and logs in with that: over RDMA if that works, and else over TCP.
class VolumeConnector final : public Connector {
 public:
  VolumeConnector(Loop& loop, Portal portal, VolumeAddress address, const PortId& initiator,
                  uint64_t share_of = 0)
      : loop_(loop),
        portal_(std::move(portal)),
        address_(std::move(address)),
        initiator_(initiator),
        identity_(share_of),
        takes_share_(share_of != 0) {}

  Result<std::unique_ptr<Session>> connect() override;
  Result<std::unique_ptr<Session>> connect_directly() override;
  // Of the volume that it first found. It takes no other of the same name.
  [[nodiscard]] uint64_t identity() const { return identity_; }

 private:
  Result<wire::OpenVolume::Reply> get_ticket();
  Result<std::unique_ptr<Link>> dial_rdma();
  Result<std::unique_ptr<Session>> log_in(std::unique_ptr<Link> link,
                                          const wire::OpenVolume::Reply& ticket);

  Loop& loop_;
  Portal portal_;
  VolumeAddress address_;
  PortId initiator_;
  uint64_t identity_;
  bool takes_share_;
  std::string rdma_address_;
  Instant tried_rdma_at_ = Instant::min();
  std::string rdma_problem_;
};

}  // namespace sanfs::srp
