#include "common/real_world.h"

#include <filesystem>

#include "common/io/host_devices.h"
#include "common/net/rdma/fabric.h"
#include "common/net/tls.h"
#include "common/srp/target_devices.h"

namespace sanfs {

Result<ClusterKey> key_accepted_at(HostLoop& loop, const Address& target,
                                   const std::string& key_file) {
  Error problem;
  for (const ClusterKey& key : TRY(ClusterKey::load_any(key_file))) {
    const auto stream = secure_dialers(loop, {target}, {key}).front()();
    if (stream) return key;
    problem = stream.error();
    if (problem.code != EKEYREJECTED) break;
  }
  return fail(problem);
}

Result<int> run_in_real_world(const Surroundings& surroundings,
                              absl::FunctionRef<Result<int>(HostLoop&, World&)> body) {
  std::vector<std::string> of_host;
  std::vector<std::string> of_targets;
  for (const std::string& pattern : surroundings.device_patterns) {
    if (srp::is_volume_address(pattern)) TRY(srp::VolumeAddress::parse(pattern));
    (srp::is_volume_address(pattern) ? of_targets : of_host).push_back(pattern);
  }
  const auto loop = TRY(HostLoop::create());
  SystemRandom random;
  Fabric fabric(*loop);
  std::map<std::string, ClusterKey> keys;
  std::string key_file = surroundings.key_file;
  if (!key_file.empty()) key_file = std::filesystem::absolute(key_file);  // A daemon moves to /.
  const auto find_portal = [&](const Address& target) -> Result<srp::Portal> {
    if (!keys.contains(target.text()))
      keys.emplace(target.text(), TRY(key_accepted_at(*loop, target, key_file)));
    const ClusterKey& key = keys.at(target.text());
    return srp::Portal{secure_dialers(*loop, {target}, {key}, surroundings.role).front(),
                       [&](const Address& address) { return fabric.connect(address); }, key.file};
  };
  HostDevices host_devices(*loop, of_host);
  srp::TargetDevices devices(*loop, random, host_devices, of_targets, find_portal);
  World world{*loop, devices, random, Host::current()};
  return loop->run_for_result([&] { return body(*loop, world); });
}

}  // namespace sanfs
