#include "common/ag/device_finder.h"

#include <filesystem>

#include "common/ag/registration.h"

namespace sanfs {

Result<std::unique_ptr<LinearDevice>> DeviceFinder::open(const AgDescription& ag) {
  std::vector<LinearDevice::Member> members;
  Error missing{ENODEV, ""};
  for (const MemberDescription& member : ag.members) {
    if (auto device = open_member(ag.number, member)) {
      members.push_back({std::move(*device), member.blocks});
    } else {
      missing.message += (missing.message.empty() ? "" : "; ") + device.error().text();
    }
  }
  if (members.size() < ag.members.size()) return fail(missing);
  return std::make_unique<LinearDevice>(std::move(members));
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
    return fail(ENODEV, "cannot find device {} of {} ({})", member.device.text(),
                ag == kPoolDisk ? "the pool" : fmt::format("AG {}", raw(ag)), hint);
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
