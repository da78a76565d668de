#pragma once

#include "common/io/block_device.h"
#include "common/io/host_loop.h"

namespace sanfs {

// This host's block devices and image files, or only those that match `patterns` if there are any.
class HostDevices final : public DeviceSource {
 public:
  HostDevices(HostLoop& loop, std::vector<std::string> patterns)
      : loop_(loop), patterns_(std::move(patterns)) {}

  Result<std::unique_ptr<BlockDevice>> open(const std::string& path, Access access) override;
  Status create(const std::string& path, uint64_t bytes) override;
  Status destroy(const std::string& path) override;
  [[nodiscard]] bool is_stable_path(const std::string& path) const override;
  [[nodiscard]] std::vector<std::string> candidates(const std::string& path) const override;

 private:
  HostLoop& loop_;
  std::vector<std::string> patterns_;
};

// The paths that match a shell pattern.
std::vector<std::string> expand_pattern(const std::string& pattern);

}  // namespace sanfs
