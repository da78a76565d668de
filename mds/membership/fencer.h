#pragma once

#include "mds/membership/clients.h"

namespace sanfs::mds {

// Stops a client from writing, or finds that it has stopped.
class Fencer {
 public:
  Fencer(const Host& here, AgTable& ags, Clients& clients, FenceCommand command)
      : here_(here), ags_(ags), clients_(clients), command_(std::move(command)) {}

  // The best way that there is now.
  [[nodiscard]] wire::GetStatus::ClientStatus::Fencing method_for(const Membership& client) const;
  [[nodiscard]] bool has_ended(const Membership& client) const;
  // False if there is no way.
  Result<bool> fence(const Membership& client);
  // The keys that no other program has. Even when a client is gone, its last writes may be in the
  // network until `dismiss` has taken these away.
  struct Key {
    AgNumber ag{};
    std::shared_ptr<Reservations> reserved;  // Null unless this server has reserved that member.
    uint64_t key = 0;
  };
  [[nodiscard]] std::vector<Key> own_keys(const Membership& client) const;
  Result<bool> dismiss(const Membership& client) const;

 private:
  // On the members where its writes could do harm.
  [[nodiscard]] std::vector<Key> keys_of(const Membership& client) const;
  Status give_up_missing_members(const Membership& client) const;
  [[nodiscard]] bool can_preempt(const Membership& client) const;
  Result<bool> preempt(const Membership& client);

  const Host& here_;
  AgTable& ags_;
  Clients& clients_;
  FenceCommand command_;
};

}  // namespace sanfs::mds
