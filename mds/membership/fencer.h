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
  // Takes away the keys that a client which is gone had to itself, and with them its last writes.
  Status dismiss(const Membership& client);

 private:
  [[nodiscard]] bool can_preempt(const Membership& client) const;
  Result<bool> preempt(const Membership& client);

  const Host& here_;
  AgTable& ags_;
  Clients& clients_;
  FenceCommand command_;
};

}  // namespace sanfs::mds
