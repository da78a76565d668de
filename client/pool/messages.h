// What the members of the pool say to each other.
#pragma once

#include "client/pool/block.h"
#include "common/base/random.h"
#include "common/net/link.h"
#include "common/net/stream.h"

namespace sanfs::client {

// This member's ways to the others, and theirs to it. Every stream proves the cluster key.
struct PoolNetwork {
  std::string address;
  std::unique_ptr<Listener> streams;
  std::unique_ptr<LinkListener> rdma_links;
  std::function<Result<std::unique_ptr<Stream>>(const std::string&)> dial;
  std::function<Result<std::unique_ptr<Link>>(const std::string&)> dial_rdma;
};

// RDMA proves no key, so each side shows one half of this, which it was told over TCP.
struct PoolTicket {
  UniqueId secret;
  Big<uint64_t> proof;
};

// The first message each way.
struct PoolGreeting {
  Big<MemberId> wanted;
  UniqueId secret;
};

struct PoolWelcome {
  Big<uint64_t> region_address;
  Big<uint32_t> region_key;
  PoolTicket ticket;  // Zeros if RDMA is not served. Over RDMA, only the proof.
};

// How long ago a block was used, since no two hosts have the same clock. The longest of times
// stands for room to spare.
struct Age {
  Big<int64_t> nanoseconds;

  static Age of(Instant time, Instant now) {
    return {(time == Instant::min() ? Duration::max() : now - time).count()};
  }
  [[nodiscard]] Instant before(Instant now) const {
    if (nanoseconds == Duration::max().count()) return Instant::min();
    return now - std::max(Duration(nanoseconds), 0ns);
  }
};

// Asks for room for a master. The rest is done to the region.
struct PoolOffer {
  BlockLabel label;
  Age age;
  uint8_t displaces = 0;  // Not if the sender only expects room to spare, which another may have.
  Big<MemberId> sender;
  Age oldest;  // Of the sender's masters, as in the answer.
};

struct PoolAnswer {
  uint8_t is_taken = 0;
  uint8_t is_filled = 0;
  Big<uint32_t> slot;
  Big<uint64_t> offset;
  Age oldest;
};

template <Packed Message>
Result<Message> receive_as(Link& link) {
  Bytes bytes = TRY(link.receive());
  const auto* message = consume<Message>(bytes);
  if (message == nullptr) return fail(EPROTO, "{} sent a message that is too short", link.peer());
  return *message;
}

}  // namespace sanfs::client
