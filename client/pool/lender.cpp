#include "client/pool/lender.h"

#include <sodium.h>

#include "common/base/log.h"
#include "common/net/stream_link.h"

namespace sanfs::client {

namespace {

constexpr Duration kTicketLife = 10s;

}  // namespace

Lender::Lender(Loop& loop, Random& random, PoolNetwork& network, MemberId member,
               MutableBytes region, OnOffer on_offer)
    : loop_(loop),
      random_(random),
      network_(network),
      member_(member),
      region_(region),
      on_offer_(std::move(on_offer)),
      fibers_(loop) {
  fibers_.spawn([this] {
    while (auto stream = network_.streams->accept())
      serve(link_over(loop_, std::move(*stream)), true);
  });
  fibers_.spawn([this] {
    while (auto link = network_.rdma_links->accept()) serve(std::move(*link), false);
  });
}

Lender::~Lender() {
  has_ended_ = true;
  network_.streams->close();
  network_.rdma_links->close();
  for (const Guest& guest : guests_) guest.link.close();
}

void Lender::serve(std::unique_ptr<Link> link, bool has_key) {
  fibers_.spawn([this, has_key, link = std::move(link)] {
    if (has_ended_) return;
    const auto guest = guests_.emplace(guests_.end(), *link);
    const Error why = converse(*guest, has_key).error();
    guests_.erase(guest);
    if (why.code == EKEYREJECTED || why.code == ENOMEM)
      log::warning("the pool refused a peer: {}", why.text());
  });
}

// Returns only with an error.
Status Lender::converse(Guest& guest, bool has_key) {
  Link& link = guest.link;
  const auto greeting = TRY(receive_as<PoolGreeting>(link));
  if (greeting.wanted != member_) return fail(ENXIO);
  PoolWelcome welcome;
  if (has_key) {
    // Otherwise the peer would show it to whoever has taken our port.
    if (network_.rdma_links->is_serving())
      welcome.ticket = guest.ticket.emplace(random_.next<PoolTicket>());
    guest.ticket_expires_at = loop_.now() + kTicketLife;
  } else if (const auto proof = redeem(greeting.secret)) {
    welcome.ticket.proof = *proof;
  } else {
    return fail(EKEYREJECTED, "{} has no ticket", link.peer());
  }
  const auto region = TRY(link.expose(region_, Rights::kBoth));
  welcome.region_address = region->remote().address;
  welcome.region_key = region->remote().key;
  TRY(link.send(packed_bytes(welcome), {}));
  while (true) {
    const PoolAnswer answer = on_offer_(TRY(receive_as<PoolOffer>(link)));
    TRY(link.send(packed_bytes(answer), {}));
  }
}

Result<uint64_t> Lender::redeem(const UniqueId& secret) {
  for (Guest& guest : guests_) {
    if (!guest.ticket || guest.ticket_expires_at < loop_.now() ||
        sodium_memcmp(&guest.ticket->secret, &secret, sizeof(secret)) != 0)
      continue;
    const uint64_t proof = guest.ticket->proof;
    guest.ticket.reset();
    return proof;
  }
  return fail(EKEYREJECTED);
}

}  // namespace sanfs::client
