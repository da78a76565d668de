#pragma once

#include <span>
#include <vector>

#include "common/base/host.h"
#include "common/io/block_device.h"

namespace sanfs {

// What lets another program on a client's host prove that the client can write no more.
struct Presence {
  ClientId client{};
  Host host;
  std::vector<uint64_t> claim_scopes;  // Of a few devices that it has open, since some may be lost.
};

// Whether a program on `here`, with these devices open, can see its claims, and can prove it.
bool shows_claims(const Presence& presence, std::span<const BlockDevice* const> devices);
bool is_provably_gone(const Presence& presence, const Host& here,
                      std::span<const BlockDevice* const> devices);

}  // namespace sanfs
