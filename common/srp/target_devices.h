#pragma once

#include "common/base/random.h"
#include "common/io/block_device.h"
#include "common/srp/initiator.h"

namespace sanfs::srp {

// Volumes of storage targets, beside the devices of `others`. It outlives what it opens.
//
// A volume is looked for where it was last seen. If there are `patterns`, such as srp://HOST/*, it
// is looked for among the volumes that they match.
class TargetDevices final : public DeviceSource {
 public:
  TargetDevices(Loop& loop, Random& random, DeviceSource& others, std::vector<std::string> patterns,
                FindPortal find_portal)
      : loop_(loop),
        random_(random),
        others_(others),
        patterns_(std::move(patterns)),
        find_portal_(std::move(find_portal)) {}

  Result<std::unique_ptr<BlockDevice>> open(const std::string& path, Access access) override;
  Status create(const std::string& path, uint64_t bytes) override;
  Status destroy(const std::string& path) override;
  [[nodiscard]] bool is_stable_path(const std::string& path) const override;
  [[nodiscard]] std::vector<std::string> candidates(const std::string& path) const override;

 private:
  template <class Request>
  Result<typename Request::Reply> ask(const Address& target, const Request& request) const;

  // Sets `identity`, which for a share must be known already.
  Result<std::unique_ptr<Initiator>> log_in(const VolumeAddress& address, const PortId& port,
                                            uint64_t& identity);
  Result<std::unique_ptr<Route>> find_route(const VolumeAddress& address, uint64_t& identity);

  Loop& loop_;
  Random& random_;
  DeviceSource& others_;
  std::vector<std::string> patterns_;
  FindPortal find_portal_;
  KeptWrites kept_writes_;
};

}  // namespace sanfs::srp
