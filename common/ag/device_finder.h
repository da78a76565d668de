// Finds an AG's members by their DIDs, whatever they are called on this host.
//
// A copy of a device carries its DID too, and is told from it by the heartbeat, which moves on only
// on the real one. A client is given a beat that was written after it asked, which no copy can
// show. A server knows the beat of its last start or stop, and takes the device that is furthest
// on. If two are level, a write to one shows whether they are two paths or two devices.
#pragma once

#include <map>

#include "common/ag/description.h"
#include "common/ag/device_set.h"
#include "common/format/superblocks.h"
#include "common/io/world.h"

namespace sanfs {

// Remembers what it has seen, so use a new one for each search.
class DeviceFinder {
 public:
  enum class Role : uint8_t { kServer, kClient, kChecker };

  DeviceFinder(World& world, const UniqueId& filesystem, Role role)
      : world_(world), filesystem_(filesystem), role_(role) {}

  struct Found {
    std::vector<DeviceSet::Member> members;
    std::map<size_t, Error> missing;
  };

  // Looks for the members that are in use.
  Found find_any(const AgDescription& ag);
  // The same, but fails, naming each that is missing, if the AG cannot do without them.
  Result<Found> find(const AgDescription& ag);
  // The same, as `view_metadata`.
  Result<std::unique_ptr<DeviceSet>> open(const AgDescription& ag);
  Result<std::unique_ptr<BlockDevice>> open_member(AgNumber ag, const MemberDescription& member);

 private:
  struct Sighting {
    Label label;
    uint64_t beat = 0;
  };

  const Result<Sighting>& look_at(const std::string& path);
  Result<Sighting> read_sighting(const std::string& path);
  Result<std::vector<std::string>> find_paths(AgNumber ag, const MemberDescription& member);
  Status require_same_device(BlockDevice& device, const std::string& other_path);

  World& world_;
  UniqueId filesystem_;
  Role role_;
  std::map<std::string, Result<Sighting>> seen_;
};

}  // namespace sanfs
