#include "mds/membership/fencer.h"

namespace sanfs::mds {

wire::GetStatus::ClientStatus::Fencing Fencer::method_for(const Membership& client) const {
  using Report = wire::GetStatus::ClientStatus;
  if (can_preempt(client)) return Report::RESERVATION;
  if (command_) return Report::COMMAND;
  const bool shows_claims = std::ranges::any_of(ags_.devices(), [&](const BlockDevice* ag) {
    return ag->claim_scope() == client.presence.claim_scope;
  });
  return shows_claims ? Report::SAME_HOST : Report::NONE;
}

bool Fencer::has_ended(const Membership& client) const {
  return is_provably_gone(client.presence, here_, ags_.devices());
}

// A key stands for a whole host, so not if the server or a client in good standing has it too.
bool Fencer::can_preempt(const Membership& client) const {
  for (const auto& [ag, keys] : client.reaches) {
    for (size_t member = 0; member < keys.size(); ++member) {
      const Reservations* reserved = ags_.reservations(ag, member);
      if (reserved == nullptr || keys[member] == 0 || keys[member] == reserved->key()) return false;
    }
    for (const auto& [id, other] : clients_.all()) {
      if (id == client.presence.client || other.is_evicted || !other.reaches.contains(ag)) continue;
      if (std::ranges::find_first_of(keys, other.reaches.at(ag)) != keys.end()) return false;
    }
  }
  return !client.reaches.empty();
}

Result<bool> Fencer::preempt(const Membership& client) {
  const std::scoped_lock lock(clients_.changing_keys);
  if (!can_preempt(client)) return false;
  for (const auto& [ag, keys] : client.reaches) {
    for (size_t member = 0; member < keys.size(); ++member) {
      Reservations& reserved = *ags_.reservations(ag, member);
      TRY(reserved.reserve());  // Someone may have cleared it.
      TRY(reserved.preempt(keys[member]));
    }
  }
  return true;
}

Result<bool> Fencer::fence(const Membership& client) {
  Result<bool> preempted = preempt(client);
  if (preempted.value_or(false) || !command_) return preempted;
  TRY(command_(client.presence.host));
  return true;
}

std::vector<std::pair<Reservations*, uint64_t>> Fencer::own_keys(const Membership& client) const {
  std::vector<std::pair<Reservations*, uint64_t>> found;
  for (const auto& [ag, keys] : client.reaches) {
    for (size_t member = 0; member < keys.size(); ++member) {
      Reservations* reserved = ags_.is_online(ag) ? ags_.reservations(ag, member) : nullptr;
      if (reserved != nullptr && !reserved->covers_host() && keys[member] != 0)
        found.emplace_back(reserved, keys[member]);
    }
  }
  return found;
}

Result<bool> Fencer::dismiss(const Membership& client) const {
  for (const auto& [reserved, key] : own_keys(client)) TRY(reserved->preempt(key));
  return true;
}

}  // namespace sanfs::mds
