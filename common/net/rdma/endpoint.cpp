#include "common/net/rdma/endpoint.h"

#include <cerrno>

#include "common/io/side_thread.h"

namespace sanfs {

Status check_rdma(int result, std::string_view what) {
  if (result == 0) return {};
  return fail_system(errno, fmt::format("RDMA cannot {}", what));
}

Result<std::unique_ptr<Endpoint>> Endpoint::open(HostLoop& loop, CmId caller) {
  EventChannel channel(rdma_create_event_channel());
  if (!channel) return fail(ENODEV, "this host has no RDMA device that this user can open");
  rdma_cm_id* id = caller.get();
  TRY(check_rdma(caller ? rdma_migrate_id(id, channel.get())
                        : rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP),
                 "make an endpoint"));
  if (!caller) caller.reset(id);
  return std::unique_ptr<Endpoint>(new Endpoint(loop, std::move(channel), std::move(caller)));
}

Endpoint::Endpoint(HostLoop& loop, EventChannel channel, CmId id)
    : loop_(loop),
      channel_(std::move(channel)),
      id_(std::move(id)),
      watcher_(std::in_place, loop, channel_->fd, [this] { take_events(); }) {}

// The kernel lets go of an id only when its last packets have left, which takes long on a dead
// port.
Endpoint::~Endpoint() {
  watcher_.reset();
  run_aside(loop_, [this] {
    events_.clear();
    id_.reset();
    channel_.reset();
    return 0;
  });
}

void Endpoint::take_events() {
  for (rdma_cm_event* event = nullptr; rdma_get_cm_event(channel_.get(), &event) == 0;) {
    const auto* greeting = static_cast<const std::byte*>(event->param.conn.private_data);
    Event taken{event->event};
    if (greeting != nullptr)
      taken.greeting.assign(greeting, greeting + event->param.conn.private_data_len);
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) taken.caller.reset(event->id);
    // A caller's later events come here until it has been given an endpoint of its own.
    const bool is_ours = taken.caller || event->id == id_.get();
    rdma_ack_cm_event(event);
    if (is_ours) events_.push_back(std::move(taken));
  }
  changed_.notify_all();
}

Result<Endpoint::Event> Endpoint::next_event(Duration patience) {
  changed_.wait_for(loop_, patience, [&] { return closed_ || !events_.empty(); });
  if (closed_) return fail(ECANCELED);
  if (events_.empty()) return fail(ETIMEDOUT);
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Endpoint::close() {
  closed_ = true;
  changed_.notify_all();
}

}  // namespace sanfs
