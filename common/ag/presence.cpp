#include "common/ag/presence.h"

namespace sanfs {

bool is_provably_gone(const Presence& presence, const Host& here,
                      std::span<const BlockDevice* const> ags) {
  if (presence.host.boot != here.boot) {
    return here.machine != 0 && presence.host.machine == here.machine;
  }
  const auto shows_its_claims = [&](const BlockDevice* ag) {
    return ag->claim_scope() == presence.claim_scope;
  };
  const auto is_claimed = [&](const BlockDevice* ag) { return ag->claimed_by(presence.client); };
  return std::ranges::any_of(ags, shows_its_claims) && std::ranges::none_of(ags, is_claimed);
}

}  // namespace sanfs
