#pragma once

#include <absl/functional/function_ref.h>

#include "common/io/host_loop.h"
#include "common/io/world.h"
#include "common/net/address.h"
#include "common/net/cluster_key.h"
#include "common/net/tls.h"

namespace sanfs {

// What a program's flags say of the world.
struct Surroundings {
  std::vector<std::string> device_patterns;
  std::string key_file;     // If it is empty, the usual folders are tried.
  Role role = Role::kHost;  // Towards targets.
};

// Runs `body`, which returns an exit status, as the first fiber of a real program.
Result<int> run_in_real_world(const Surroundings& surroundings,
                              absl::FunctionRef<Result<int>(HostLoop&, World&)> body);

// The key that this server or target accepts.
Result<ClusterKey> key_accepted_at(HostLoop& loop, const Address& target,
                                   const std::string& key_file);

}  // namespace sanfs
