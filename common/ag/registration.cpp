#include "common/ag/registration.h"

namespace sanfs {

Result<bool> register_host(BlockDevice& device, std::optional<ClientId> suspect) {
  Reservations* reservations = device.reservations();
  if (reservations == nullptr) return false;
  // In this order, since one that has only just come registers before it claims.
  const bool is_open = reservations->covers_host() && device.claimed_by(suspect);
  const Result<bool> registered = reservations->is_registered();
  if (!registered || *registered) return registered.has_value();
  if (is_open) {
    return fail(EBUSY,
                "this host was fenced from {}, and a program that has it open must end first",
                device.name());
  }
  TRY(reservations->register_key());
  return true;
}

uint64_t key_on(BlockDevice& device) {
  return device.reservations() != nullptr ? device.reservations()->key() : 0;
}

}  // namespace sanfs
