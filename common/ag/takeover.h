#pragma once

// How a server or a tool gets a device that another has owned.
//
// An owner that is alive shows it: to its own host by its claim, and to others by its heartbeat.
// One that is silent may only be frozen, so the device is taken only once it can write no more.

#include <functional>

#include "common/format/superblocks.h"
#include "common/io/world.h"

namespace sanfs {

// On the metadata device.
inline constexpr Duration kSilenceOfTheDead = 2500ms;

// Returns when that process, on that host, can write no more.
using FenceCommand = std::function<Status(const Host&)>;

// One run of a server or a tool.
struct Owner {
  // In place of an address.
  static constexpr std::string_view kTarget = "(target)";

  std::string address;  // Where it serves, if it does.
  FenceCommand fence;
  bool is_alone = false;  // The admin's word that a silent owner is dead.
};

// The device's owner, if it has one that is beating. May watch for a few seconds.
Result<std::optional<OwnerBlock>> find_live_owner(Loop& loop, BlockDevice& device,
                                                  const Label& label);
// EBUSY, naming the owner, if there is one.
Status require_no_owner(Loop& loop, BlockDevice& device, const Label& label);
Failure in_use(const BlockDevice& device, const OwnerBlock& owner);

// Fences a silent owner, claims the device, and reserves it if it can. A reservation is never
// given up, since someone may have been fenced by it.
// Returns the block for the new owner to write. EBUSY, saying why, if the last one may still write.
Result<OwnerBlock> take_over(World& world, BlockDevice& device, const Label& label,
                             const Owner& owner);

}  // namespace sanfs
