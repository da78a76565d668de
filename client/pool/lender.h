#pragma once

#include <list>

#include "client/pool/messages.h"

namespace sanfs::client {

// Opens this member's region to the peers that prove the cluster key, and takes their offers.
class Lender {
 public:
  using OnOffer = std::function<PoolAnswer(const PoolOffer&)>;

  Lender(Loop& loop, Random& random, PoolNetwork& network, MemberId member, MutableBytes region,
         OnOffer on_offer);
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;
  ~Lender();

 private:
  struct Guest {
    Link& link;
    std::optional<PoolTicket> ticket;  // That it has been given, until it is used.
    Instant ticket_expires_at;
  };

  void serve(std::unique_ptr<Link> link, bool has_key);
  Status converse(Guest& guest, bool has_key);
  Result<uint64_t> redeem(const UniqueId& secret);

  Loop& loop_;
  Random& random_;
  PoolNetwork& network_;
  MemberId member_;
  MutableBytes region_;
  OnOffer on_offer_;
  bool has_ended_ = false;
  std::list<Guest> guests_;
  TaskGroup fibers_;
};

}  // namespace sanfs::client
