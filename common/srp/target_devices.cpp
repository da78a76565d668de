#include "common/srp/target_devices.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "common/srp/locate.h"
#include "common/srp/remote_disk.h"
#include "common/srp/spread_route.h"

namespace sanfs::srp {

template <class Request>
Result<typename Request::Reply> TargetDevices::ask(const Address& target,
                                                   const Request& request) const {
  return TRY(call_target(loop_, TRY(find_portal_(target)).dial))->call(request);
}

Result<std::unique_ptr<BlockDevice>> TargetDevices::open(const std::string& path, Access access) {
  if (!is_volume_address(path)) return others_.open(path, access);
  const auto address = TRY(VolumeAddress::parse(path));
  const Portal portal = TRY(find_portal_(address.target));
  // Only those who can use the volume can open the key, so only they can claim it.
  Descriptor claims_file(::open(portal.key_file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!claims_file) return fail_system(errno, "cannot open " + portal.key_file);
  uint64_t identity = 0;
  auto route = TRY(find_route(address, identity));
  return open_remote_disk(loop_, {address.text(), std::move(route), kept_writes_,
                                  random_.next<uint64_t>() | 1, std::move(claims_file), identity});
}

Result<std::unique_ptr<Initiator>> TargetDevices::log_in(const VolumeAddress& address,
                                                         const PortId& port, uint64_t& identity) {
  auto connector = std::make_unique<VolumeConnector>(loop_, TRY(find_portal_(address.target)),
                                                     address, port, identity);
  auto session = TRY(connector->connect());
  identity = connector->identity();
  return std::make_unique<Initiator>(loop_, address.text(), std::move(connector),
                                     std::move(session), kept_writes_);
}

Result<std::unique_ptr<Route>> TargetDevices::find_route(const VolumeAddress& address,
                                                         uint64_t& identity) {
  const auto port = random_.next<PortId>();
  auto direct = log_in(address, port, identity);
  if (direct || (direct.error().code != ENOENT && direct.error().code != EREMOTE)) return direct;
  const Whereabouts found = TRY(locate(loop_, find_portal_, address));
  if (!found.reply.has_spread()) return log_in(found.address, port, identity);

  identity = found.reply.identity();
  const auto open = [this, port, name = address.volume,
                     identity](const std::string& member) -> Result<std::unique_ptr<Initiator>> {
    uint64_t known = identity;
    return log_in(TRY(on_member(member, name)), port, known);
  };
  const auto ask = [this, name = address.volume,
                    identity](const std::string& member) -> Result<wire::Spread> {
    const auto reply = TRY(ask_about(loop_, find_portal_, TRY(on_member(member, name))));
    if (reply.identity() != identity)
      return fail(ENODEV, "{} has lost its share of {}", member, name);
    return reply.spread();
  };
  return SpreadRoute::open(loop_, found.reply.spread(), open, ask);
}

Status TargetDevices::create(const std::string& path, uint64_t bytes) {
  if (!is_volume_address(path)) return others_.create(path, bytes);
  const auto address = TRY(VolumeAddress::parse(path));
  TRY(require_unused_name(loop_, find_portal_, address));
  wire::CreateVolume request;
  request.set_name(address.volume);
  request.set_blocks(bytes / kBlockBytes);
  request.set_on_request(true);
  TRY(ask(address.target, request));
  return {};
}

Status TargetDevices::destroy(const std::string& path) {
  if (!is_volume_address(path)) return others_.destroy(path);
  const auto address = TRY(VolumeAddress::parse(path));
  wire::RemoveVolume request;
  request.set_name(address.volume);
  request.set_force(true);
  TRY(ask(address.target, request));
  return {};
}

bool TargetDevices::is_stable_path(const std::string& path) const {
  if (!is_volume_address(path)) return others_.is_stable_path(path);
  return patterns_.empty();
}

std::vector<std::string> TargetDevices::candidates(const std::string& path) const {
  std::vector<std::string> found;
  if (!is_volume_address(path)) {
    found = others_.candidates(path);
  } else if (patterns_.empty()) {
    found = {path};
  }
  for (const std::string& text : patterns_) {
    const auto pattern = VolumeAddress::parse(text);
    const auto portal = pattern ? find_portal_(pattern->target) : fail(pattern.error());
    const auto list =
        portal ? ask_briefly(loop_, *portal, wire::ListVolumes()) : fail(portal.error());
    if (!list) continue;
    for (const auto& volume : list->volumes()) {
      const std::string match = VolumeAddress{pattern->target, volume.name()}.text();
      if (::fnmatch(pattern->volume.c_str(), volume.name().c_str(), 0) == 0 &&
          !std::ranges::contains(found, match))
        found.push_back(match);
    }
  }
  return found;
}

}  // namespace sanfs::srp
