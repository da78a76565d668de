#pragma once

#include "client/core/access_times.h"
#include "common/io/host_loop.h"
#include "common/io/side_thread.h"
#include "common/net/address.h"

namespace sanfs::client {

// What the command line of mount.sanfs asks for.
struct MountOptions {
  std::string source;
  std::vector<Address> servers;
  std::string directory;
  AccessTimes::Policy access_times;
  bool read_only = false;
  size_t cached_inodes = InodeTable::kDefaultCapacity;
  uint64_t buffer_bytes = DataPath::kWriteBehindBytes + DataPath::kReadAheadBytes;
  Duration poll_time = HostLoop::kDefaultPollTime;
  size_t threads = SideThreads::kDefaultLimit;
  std::string key_file;
  uint64_t pool_bytes = 0;
  std::optional<Address> pool_address;
  bool is_weak = false;
  std::string metrics_address;
  std::vector<std::string> device_patterns;
  std::vector<std::string> kernel_options;

  // `source` is "HOST[:PORT][,HOST...]:/[DIRECTORY]", and `options` is what follows -o.
  static Result<MountOptions> parse(const std::string& source, const std::string& options);
};

}  // namespace sanfs::client
