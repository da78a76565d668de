#include "common/ag/presence.h"

namespace sanfs {

bool shows_claims(const Presence& presence, std::span<const BlockDevice* const> devices) {
  return std::ranges::any_of(devices, [&](const BlockDevice* device) {
    return std::ranges::contains(presence.claim_scopes, device->claim_scope());
  });
}

bool is_provably_gone(const Presence& presence, const Host& here,
                      std::span<const BlockDevice* const> devices) {
  if (presence.host.boot != here.boot) {
    return here.machine != 0 && presence.host.machine == here.machine;
  }
  const auto is_claimed = [&](const BlockDevice* device) {
    return device->claimed_by(presence.client);
  };
  return shows_claims(presence, devices) && std::ranges::none_of(devices, is_claimed);
}

}  // namespace sanfs
