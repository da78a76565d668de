#include "common/ag/device_finder.h"

#include <fmt/ranges.h>

#include <filesystem>

#include "common/ag/ag_views.h"
#include "common/ag/registration.h"

namespace sanfs {

DeviceFinder::Found DeviceFinder::find_any(const AgDescription& ag) {
  Found found;
  for (const MemberDescription& member : ag.members) {
    DeviceSet::Member& slot = found.members.emplace_back(nullptr, member.state);
    if (!member.is_in_use()) continue;
    if (auto device = open_member(ag.number, member)) {
      slot.device = std::move(*device);
    } else {
      found.missing.emplace(found.members.size() - 1, device.error());
    }
  }
  return found;
}

Result<DeviceFinder::Found> DeviceFinder::find(const AgDescription& ag) {
  Found found = find_any(ag);
  std::vector<std::string> lacking;
  for (size_t index = 0; index < ag.members.size(); ++index) {
    const MemberDescription& member = ag.members[index];
    if (found.missing.contains(index)) {
      lacking.push_back(found.missing.at(index).text());
    } else if (!member.is_readable()) {
      lacking.push_back(
          fmt::format("{} is {}", member.path, member.is_missing ? "missing" : "stale"));
    }
  }
  if (lacking.size() > Geometry(ag).tolerance())
    return fail(ENODEV, "{}", fmt::join(lacking, "; "));
  return found;
}

Result<std::unique_ptr<DeviceSet>> DeviceFinder::open(const AgDescription& ag) {
  return view_metadata(world_.loop, ag, TRY(find(ag)).members);
}

const Result<DeviceFinder::Sighting>& DeviceFinder::look_at(const std::string& path) {
  if (!seen_.contains(path)) seen_.emplace(path, read_sighting(path));
  return seen_.at(path);
}

Result<DeviceFinder::Sighting> DeviceFinder::read_sighting(const std::string& path) {
  const auto device = TRY(world_.devices.open(path, Access::kRead));
  const auto label = TRY(read_label(*device));
  if (!label || label->filesystem != filesystem_) return fail(ENODEV);
  const OwnerBlock owner = TRY(read_owner(*device, *label));
  return Sighting{*label, owner.beat};
}

// The paths that show the member's DID and the latest beat.
Result<std::vector<std::string>> DeviceFinder::find_paths(AgNumber ag,
                                                          const MemberDescription& member) {
  std::vector<std::string> paths;
  uint64_t latest = member.beat;
  std::string hint = "last seen at " + member.path;
  const auto consider = [&](const std::string& path) {
    const auto& seen = look_at(path);
    if (!seen &&
        std::filesystem::path(path).filename() == std::filesystem::path(member.path).filename() &&
        !seen.error().message.empty())
      hint = seen.error().message;
    if (!seen || seen->label.device != member.device || seen->label.ag != ag) return;
    if (seen->beat < member.beat) hint = path + " is an outdated copy of it";
    if (seen->beat < latest) return;
    if (seen->beat > latest) paths.clear();
    latest = seen->beat;
    paths.push_back(path);
  };
  if (world_.devices.is_stable_path(member.path)) consider(member.path);
  if (paths.empty()) std::ranges::for_each(world_.devices.candidates(member.path), consider);
  if (paths.empty()) {
    std::string whole = ag == kPoolDisk ? "the pool" : fmt::format("AG {}", raw(ag));
    if (ag == kMetadataDevice) whole = "the metadata mirror";
    return fail(ENODEV, "cannot find device {} of {} ({})", member.device.text(), whole, hint);
  }
  return paths;
}

Result<std::unique_ptr<BlockDevice>> DeviceFinder::open_member(AgNumber ag,
                                                               const MemberDescription& member) {
  const auto paths = TRY(find_paths(ag, member));
  const Access access = role_ == Role::kChecker ? Access::kRead : Access::kWrite;
  auto device = TRY(world_.devices.open(paths.front(), access));
  TRY(check_format(look_at(paths.front())->label, *device, access));
  if (device->block_count() < member.blocks) {
    return fail(EIO, "{} has shrunk from {} blocks to {}", device->name(), member.blocks,
                device->block_count());
  }
  if (role_ == Role::kServer) {
    for (const auto& other : std::span(paths).subspan(1)) TRY(require_same_device(*device, other));
  }
  return device;
}

Status DeviceFinder::require_same_device(BlockDevice& device, const std::string& other_path) {
  Block written{};
  Block seen;
  world_.random.fill(std::span(written).first(sizeof(UniqueId)));
  TRY(register_host(device));
  TRY(device.write(kProbeAddress, written));
  const auto other = TRY(world_.devices.open(other_path, Access::kRead));
  TRY(other->read(kProbeAddress, seen));
  if (seen == written) return {};
  return fail(ENOTUNIQ, "{} and {} are copies of each other; name the real one with --devices",
              device.name(), other_path);
}

}  // namespace sanfs
