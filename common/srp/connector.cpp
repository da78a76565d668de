#include "common/srp/connector.h"

#include "common/base/log.h"
#include "common/net/stream_link.h"

namespace sanfs::srp {
namespace {

// A link that lets an initiator log in, and then fails, must not keep it from TCP.
constexpr Duration kRdmaPause = 25s;

}  // namespace

Result<wire::OpenVolume::Reply> VolumeConnector::get_ticket() {
  wire::OpenVolume request;
  request.set_name(address_.volume);
  request.set_takes_share(takes_share_);
  auto ticket = TRY(ask_briefly(loop_, portal_, request));
  if (ticket.ticket().size() != sizeof(PortId))
    return fail(EPROTO, "{} gave no ticket", address_.text());
  if (identity_ != 0 && identity_ != ticket.identity()) {
    return fail(ENODEV, "{} is now another volume", address_.text());
  }
  identity_ = ticket.identity();
  rdma_address_ = ticket.rdma();
  return ticket;
}

Result<std::unique_ptr<Link>> VolumeConnector::dial_rdma() {
  if (rdma_address_.empty() || !portal_.dial_rdma) return fail(ENODEV);
  tried_rdma_at_ = loop_.now();
  Address address = TRY(Address::parse(rdma_address_));
  if (address.is_wildcard()) address.host = address_.target.host;
  return portal_.dial_rdma(address);
}

Result<std::unique_ptr<Session>> VolumeConnector::log_in(std::unique_ptr<Link> link,
                                                         const wire::OpenVolume::Reply& ticket) {
  return Session::log_in(
      loop_, std::move(link),
      {initiator_, view_as<PortId>(text_bytes(ticket.ticket())), ticket.proof()});
}

Result<std::unique_ptr<Session>> VolumeConnector::connect_directly() {
  auto link = dial_rdma();
  auto session = link ? log_in(std::move(*link), TRY(get_ticket())) : fail(link.error());
  if (session) {
    rdma_problem_.clear();
  } else if (const Error& why = session.error();
             why.code != ENODEV && std::exchange(rdma_problem_, why.text()) != why.text()) {
    log::info("{} is reached over TCP: {}", address_.text(), why.text());
  }
  return session;
}

Result<std::unique_ptr<Session>> VolumeConnector::connect() {
  auto ticket = TRY(get_ticket());
  if (!rdma_address_.empty() && loop_.now() > tried_rdma_at_ + kRdmaPause) {
    if (auto session = connect_directly()) return session;
  }
  return log_in(link_over(loop_, TRY(open_service(portal_.dial, Service::kSrp))), ticket);
}

}  // namespace sanfs::srp
