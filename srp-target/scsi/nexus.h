#pragma once

#include <compare>
#include <deque>
#include <map>

#include "common/srp/scsi.h"

namespace sanfs::target {

using srp::Refusal;

// Tells an initiator from every other, across logins and restarts.
struct NexusId {
  srp::PortId initiator;
  srp::PortId target;
  uint8_t has_key = 0;  // So that no one else can pose as one that has proved the cluster key.

  std::strong_ordering operator<=>(const NexusId& other) const {
    return as_text(packed_bytes(*this)) <=> as_text(packed_bytes(other));
  }
  bool operator==(const NexusId& other) const { return std::is_eq(*this <=> other); }
};

// An initiator, for as long as it is logged in.
struct Nexus {
  NexusId id;
  uint64_t volume = 0;  // If it has the key, the identity of the only one that it sees.
  // For each volume that it has written and not flushed, the count of losses at the first such
  // write.
  std::map<uint64_t, uint64_t> unflushed_since;
  std::map<uint64_t, std::deque<Refusal>> attentions;  // News that it has yet to hear, by volume.
};

}  // namespace sanfs::target
