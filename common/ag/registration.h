#pragma once

// Where a key stands for a whole host, a program that registers lets every other on its host write
// too. It therefore waits until those that were fenced have closed the device.

#include "common/io/block_device.h"

namespace sanfs {

// Lets this host write `device`, even if it is reserved. False if it has no reservations. EBUSY
// while a program that may have been fenced has it open: one with the claim `suspect`, or any.
Result<bool> register_host(BlockDevice& device, std::optional<ClientId> suspect = {});

// Zero if the device cannot have reservations.
uint64_t key_on(BlockDevice& device);

}  // namespace sanfs
