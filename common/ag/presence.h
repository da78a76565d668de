#pragma once

#include <span>

#include "common/base/host.h"
#include "common/io/block_device.h"

namespace sanfs {

// What lets another program on a client's host prove that the client can write no more.
struct Presence {
  ClientId client{};
  Host host;
  uint64_t claim_scope = 0;  // Of one AG that the client opened. Zero if it has opened none.
};

// Whether a program on `here`, with these AGs open, can prove it.
bool is_provably_gone(const Presence& presence, const Host& here,
                      std::span<const BlockDevice* const> ags);

}  // namespace sanfs
