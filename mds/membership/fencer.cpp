#include "mds/membership/fencer.h"

namespace sanfs::mds {

wire::GetStatus::ClientStatus::Fencing Fencer::method_for(const Membership& client) const {
  using Report = wire::GetStatus::ClientStatus;
  if (can_preempt(client)) return Report::RESERVATION;
  if (command_) return Report::COMMAND;
  return shows_claims(client.presence, ags_.devices()) ? Report::SAME_HOST : Report::NONE;
}

bool Fencer::has_ended(const Membership& client) const {
  return is_provably_gone(client.presence, here_, ags_.devices());
}

std::vector<Fencer::Key> Fencer::keys_of(const Membership& client) const {
  std::vector<Key> found;
  for (const auto& [number, keys] : client.reaches) {
    const ServedAg* ag = ags_.find(number).value_or(nullptr);
    for (size_t member = 0; ag != nullptr && member < keys.size(); ++member) {
      if (keys[member] == kNotOpen || ag->ignores(member)) continue;
      found.push_back({number, ag->reservations(member), keys[member]});
    }
  }
  return found;
}

// The client cannot be fenced from a member that is missing, so that must not come back as sound.
Status Fencer::give_up_missing_members(const Membership& client) const {
  for (const auto& [number, keys] : client.reaches) {
    ServedAg* ag = ags_.find(number).value_or(nullptr);
    for (size_t member = 0; ag != nullptr && member < keys.size(); ++member) {
      if (keys[member] == kNotOpen || !ag->ignores(member)) continue;
      TRY(ag->mark_stale(member, ag->description().members[member].epoch,
                         {EIO, "a lost client may write it"}));
    }
  }
  return {};
}

// A key stands for a whole host, so not if the server or a client in good standing has it too.
bool Fencer::can_preempt(const Membership& client) const {
  const std::vector<Key> keys = keys_of(client);
  for (const auto& [ag, reserved, key] : keys) {
    if (!reserved || key == 0 || key == reserved->key()) return false;
    for (const auto& [id, other] : clients_.all()) {
      if (id == client.presence.client || other.is_evicted || !other.reaches.contains(ag)) continue;
      if (std::ranges::contains(other.reaches.at(ag), key)) return false;
    }
  }
  return !keys.empty();
}

Result<bool> Fencer::preempt(const Membership& client) {
  const std::scoped_lock lock(clients_.changing_keys);
  if (!can_preempt(client)) return false;
  TRY(give_up_missing_members(client));
  if (!can_preempt(client)) return false;  // An AG may have been lost meanwhile.
  for (const auto& [ag, reserved, key] : keys_of(client)) {
    TRY(reserved->reserve());  // Someone may have cleared it.
    TRY(reserved->preempt(key));
  }
  return true;
}

Result<bool> Fencer::fence(const Membership& client) {
  Result<bool> preempted = preempt(client);
  if (preempted.value_or(false) || !command_) return preempted;
  TRY(command_(client.presence.host));
  return true;
}

std::vector<Fencer::Key> Fencer::own_keys(const Membership& client) const {
  std::vector<Key> keys = keys_of(client);
  std::erase_if(keys, [&](const Key& it) {
    return !ags_.is_online(it.ag) || !it.reserved || it.reserved->covers_host() || it.key == 0;
  });
  return keys;
}

Result<bool> Fencer::dismiss(const Membership& client) const {
  TRY(give_up_missing_members(client));
  for (const auto& [ag, reserved, key] : own_keys(client)) TRY(reserved->preempt(key));
  return true;
}

}  // namespace sanfs::mds
