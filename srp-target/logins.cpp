#include "srp-target/logins.h"

#include <sodium.h>

#include "common/base/log.h"
#include "common/srp/control.h"
#include "srp-target/srp_channel.h"

namespace sanfs::target {
namespace {

constexpr Duration kTicketLife = 60s;
constexpr Duration kGreetingPatience = 10s;

}  // namespace

void Logins::drop_expired_tickets() {
  while (!tickets_.empty() &&
         (tickets_.front().expires_at < loop_.now() || tickets_.size() > kMostChannels))
    tickets_.pop_front();
}

Logins::Ticket Logins::issue_ticket(uint64_t volume) {
  drop_expired_tickets();
  return tickets_.emplace_back(random_.next<srp::PortId>(), random_.next<uint64_t>(), volume,
                               loop_.now() + kTicketLife);
}

// One that is admitted by its GUID gets a ticket for no volume.
std::expected<Logins::Ticket, srp::Rejection> Logins::admit(const srp::Login& login,
                                                            const std::string& peer) {
  using enum srp::Rejection;
  if (login.opcode != srp::Opcode::kLogin) return std::unexpected(kUnspecified);
  if ((login.formats & ~srp::kDirectAndIndirect) != 0) return std::unexpected(kUnsupportedFormat);
  if (login.longest_request > Link::kLargestMessageBytes) return std::unexpected(kRequestTooLong);
  if (has_ended_ || channels_.size() >= kMostChannels) return std::unexpected(kOutOfResources);
  drop_expired_tickets();
  const auto found = std::ranges::find_if(tickets_, [&](const Ticket& ticket) {
    return sodium_memcmp(&ticket.secret, &login.target, sizeof(login.target)) == 0;
  });
  if (found != tickets_.end()) {
    const Ticket ticket = *found;
    tickets_.erase(found);
    return ticket;
  }
  const Nexus stranger{{login.initiator}};
  for (const auto& [identity, unit] : units_.all()) {
    if (unit->is_visible_to(stranger)) return Ticket();
  }
  log::warning("refused {}: no volume is granted to its GUID, {}", peer,
               srp::format_guid(login.initiator.guid));
  return std::unexpected(kUnknownNexus);
}

void Logins::serve(Link& link) {
  Chore dismissal(loop_, [&] { link.close(); });
  dismissal.schedule(kGreetingPatience);
  const auto greeting = link.receive();
  dismissal.stop();
  if (!greeting || greeting->size() < sizeof(srp::Login)) return;
  const srp::Login login = view_as<srp::Login>(*greeting);
  const auto ticket = admit(login, link.peer());
  if (ticket) return serve_admitted(link, login, *ticket);
  link.refuse(packed_bytes(srp::LoginRejected{.reason = ticket.error(), .tag = login.tag}));
}

void Logins::serve_admitted(Link& link, const srp::Login& login, const Ticket& ticket) {
  const NexusId id =
      ticket.volume != 0 ? NexusId{login.initiator, {}, 1} : NexusId{login.initiator, login.target};
  const bool adds_one = (login.flags & srp::kMultichannel) != 0;
  uint8_t flags = 0;
  for (Channel& other : channels_) {
    if (other.nexus != id) continue;
    flags = adds_one ? srp::kOthersKept : srp::kOthersEnded;
    other.is_superseded |= !adds_one;
    if (!adds_one) other.link->close();
  }
  const auto channel = channels_.insert(channels_.end(), {&link, id});
  channel_ended_.wait([&] {
    return std::none_of(channels_.begin(), channel, [&](const Channel& other) {
      return other.nexus == id && other.is_superseded;
    });
  });
  const Error why = converse(*channel, login, ticket, flags);
  if (why.code == EPROTO) log::warning("dropped {}: {}", link.peer(), why.text());
  channels_.erase(channel);
  if (!std::ranges::contains(channels_, id, &Channel::nexus)) units_.nexuses.erase(id);
  channel_ended_.notify_all();
}

Error Logins::converse(const Channel& channel, const srp::Login& login, const Ticket& ticket,
                       uint8_t flags) {
  Nexus& nexus =
      units_.nexuses.try_emplace(channel.nexus, channel.nexus, ticket.volume).first->second;
  if (nexus.volume != ticket.volume) return {EPROTO, "it has a login to another volume"};
  std::optional<size_t> immediate_offset;
  if ((login.flags & srp::kImmediateData) != 0 &&
      login.immediate_offset >= sizeof(srp::Command) + sizeof(srp::ImmediateDescriptor)) {
    immediate_offset = login.immediate_offset;
    flags |= srp::kImmediateData;
  }
  const Status accepted =
      channel.link->send(packed_bytes(srp::LoginAccepted{
                             .credits = SrpChannel::kCredits,
                             .tag = login.tag,
                             .longest_request = Link::kLargestMessageBytes,
                             .longest_response = sizeof(srp::Response) + sizeof(srp::Sense),
                             .formats = srp::kDirectAndIndirect,
                             .flags = flags,
                             .proof = ticket.proof}),
                         {});
  if (!accepted) return accepted.error();
  return SrpChannel(loop_, buffers_, units_, nexus, *channel.link, immediate_offset).serve();
}

void Logins::end_all() {
  has_ended_ = true;
  for (const Channel& channel : channels_) channel.link->close();
}

}  // namespace sanfs::target
