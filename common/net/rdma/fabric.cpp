#include "common/net/rdma/fabric.h"

#include <fcntl.h>

#include "common/base/descriptor.h"
#include "common/base/log.h"
#include "common/net/rdma/verbs_link.h"

namespace sanfs {
namespace {

constexpr Duration kResolvePatience = 2s;
constexpr Duration kListenInterval = 1s;
constexpr int kBacklog = 1024;

Status await(Endpoint& endpoint, rdma_cm_event_type wanted, const Address& address) {
  const auto event = endpoint.next_event(2 * kResolvePatience);
  if (event && event->type == wanted) return {};
  return fail(EHOSTUNREACH, "RDMA cannot reach {}", address.text());
}

bool is_port_down(ibv_context* device, uint8_t port) {
  ibv_port_attr state{};
  return ibv_query_port(device, port, &state) == 0 && state.state != IBV_PORT_ACTIVE;
}

class VerbsListener final : public LinkListener {
 public:
  VerbsListener(Fabric& fabric, Address address, Fabric::Keys keys)
      : fabric_(fabric), address_(std::move(address)), keys_(keys) {
    listen();
  }

  Result<std::unique_ptr<Link>> accept() override {
    while (!closed_) {
      if (!endpoint_) {
        if (!closing_.wait_for(fabric_.loop(), kListenInterval, [&] { return closed_; })) listen();
        continue;
      }
      auto event = endpoint_->next_event(24h);
      if (!event) continue;
      if (!event->caller) {  // Its device has gone, or has lost the address.
        std::exchange(endpoint_, {});
        continue;
      }
      auto link = take(*event);
      if (link) return link;
      log::warning("cannot accept a link: {}", link.error().text());
    }
    return fail(ECANCELED);
  }

  [[nodiscard]] bool is_serving() const override { return endpoint_ != nullptr; }

  void close() override {
    closed_ = true;
    closing_.notify_all();
    if (endpoint_) endpoint_->close();
  }

 private:
  Result<std::unique_ptr<Link>> take(Endpoint::Event& request) {
    auto endpoint = TRY(Endpoint::open(fabric_.loop(), std::move(request.caller)));
    ibv_context* device = endpoint->id()->verbs;
    std::shared_ptr<Domain> domain = domains_[device].lock();
    if (!domain && keys_ == Fabric::Keys::kShared)
      domains_[device] = domain = TRY(Domain::create(device));
    return verbs_link(fabric_, std::move(endpoint), std::move(request.greeting), domain);
  }

  Result<std::unique_ptr<Endpoint>> bind() {
    auto endpoint = TRY(Endpoint::open(fabric_.loop()));
    const auto local = TRY(address_.resolve(fabric_.loop()));
    int reuses = 1;
    rdma_set_option(endpoint->id(), RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &reuses,
                    sizeof(reuses));
    TRY(check_rdma(rdma_bind_addr(endpoint->id(), local->ai_addr), "take that address"));
    TRY(check_rdma(rdma_listen(endpoint->id(), kBacklog), "listen"));
    return endpoint;
  }

  void listen() {
    auto endpoint = bind();
    const std::string problem = endpoint ? "" : endpoint.error().text();
    if (endpoint) {
      endpoint_ = std::move(*endpoint);
      log::info("RDMA is served at {}", address_.text());
    } else if (problem != problem_) {
      log::info("waiting to serve RDMA at {}: {}", address_.text(), problem);
    }
    problem_ = problem;
  }

  Fabric& fabric_;
  Address address_;
  Fabric::Keys keys_;
  std::map<ibv_context*, std::weak_ptr<Domain>> domains_;
  std::unique_ptr<Endpoint> endpoint_;
  std::string problem_;
  bool closed_ = false;
  Condition closing_;
};

}  // namespace

// A device is watched while it has links, since the library closes one that has gone.
struct Fabric::Device {
  Device(Fabric& fabric, ibv_context* context)
      : events(::fcntl(context->async_fd, F_DUPFD_CLOEXEC, 0)),
        watcher(fabric.loop_, events.get(), [&fabric, context] { fabric.take_events(context); }) {}

  Descriptor events;
  Watcher watcher;
};

Fabric::Fabric(HostLoop& loop) : loop_(loop) {}
Fabric::~Fabric() = default;

Result<std::unique_ptr<Link>> Fabric::connect(const Address& address) {
  auto endpoint = TRY(Endpoint::open(loop_));
  const auto remote = TRY(address.resolve(loop_));
  constexpr int kPatienceMs = kResolvePatience / 1ms;
  TRY(check_rdma(rdma_resolve_addr(endpoint->id(), nullptr, remote->ai_addr, kPatienceMs),
                 "reach " + address.text()));
  TRY(await(*endpoint, RDMA_CM_EVENT_ADDR_RESOLVED, address));
  if (is_port_down(endpoint->id()->verbs, endpoint->id()->port_num))
    return fail(ENETDOWN, "RDMA cannot reach {}: the port is down", address.text());
  TRY(check_rdma(rdma_resolve_route(endpoint->id(), kPatienceMs), "reach " + address.text()));
  TRY(await(*endpoint, RDMA_CM_EVENT_ROUTE_RESOLVED, address));
  return verbs_link(*this, std::move(endpoint), std::nullopt);
}

std::unique_ptr<LinkListener> Fabric::listen(const Address& address, Keys keys) {
  return std::make_unique<VerbsListener>(*this, address, keys);
}

Fabric::Watch Fabric::watch(PortWatch watch) {
  std::shared_ptr<Device> device = devices_[watch.device].lock();
  if (!device) devices_[watch.device] = device = std::make_shared<Device>(*this, watch.device);
  const auto place = watches_.insert(watches_.end(), std::move(watch));
  return {&*place, [this, place, device](PortWatch* /*watch*/) mutable {
            watches_.erase(place);
            device.reset();
          }};
}

void Fabric::take_events(ibv_context* device) {
  for (ibv_async_event event{}; ibv_get_async_event(device, &event) == 0;) {
    const bool is_of_port = event.event_type == IBV_EVENT_PORT_ERR;
    const int port = is_of_port ? event.element.port_num : 0;
    ibv_ack_async_event(&event);
    // The event may be from before the link was made.
    const bool is_down = is_of_port && is_port_down(device, static_cast<uint8_t>(port));
    if (!is_down && event.event_type != IBV_EVENT_DEVICE_FATAL) continue;
    log::warning("RDMA device {}: {}", ibv_get_device_name(device->device),
                 ibv_event_type_str(event.event_type));
    for (const PortWatch& watch : watches_) {
      if (watch.device == device && (!is_of_port || watch.port == port)) watch.on_loss();
    }
  }
}

}  // namespace sanfs
