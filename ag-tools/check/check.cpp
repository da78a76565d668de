#include "ag-tools/check/check.h"

#include <ranges>

#include "ag-tools/check/inode_check.h"
#include "mds/tree/filesystem.h"
#include "mds/tree/roster.h"

namespace sanfs::tools {
namespace {

template <BlockBody Body>
Status check_block(BlockDevice& device, const Label& label, BlockAddress address) {
  const auto copy = read_body<Body>(device, label.filesystem, label.at(address));
  if (!copy) return fail(EIO, "{}: {}", device.name(), copy.error().text());
  return {};
}

Status check_half(BlockDevice& half, const Label& label) {
  for (const BlockAddress address : kMirrorAddresses)
    TRY(check_block<MirrorBlock>(half, label, address));
  return check_block<MasterSuperblock>(half, label, kSuperblockCopyAddress);
}

Status check_members(const DeviceSet& ag, const Label& label) {
  for (const auto& [device, state] : ag.members()) {
    if (!device) continue;
    for (const BlockAddress address : {kSuperblockAddress, kSuperblockCopyAddress})
      TRY(check_block<MemberSuperblock>(*device, label, address));
  }
  return {};
}

void note_degradation(const DeviceSet& set, std::span<const MemberDescription> members,
                      std::string_view name, CheckReport& report) {
  for (const auto& [own, member] : std::views::zip(set.members(), members)) {
    if (member.device == UniqueId() || (own.device && own.state == MemberState::kSound)) continue;
    report.notes.push_back(
        fmt::format("{} goes on without {}; see `sanfs status`", name, member.path));
  }
}

Status check_all(World& world, mds::MetadataDevice& device, const Label& label,
                 CheckReport& report) {
  for (const auto& [half, state] : device.members()) {
    if (half) report.passes(check_half(*half, label));
  }
  note_degradation(device, device.halves(), "the metadata mirror", report);
  std::vector<std::unique_ptr<DeviceSet>> devices;
  const auto store = TRY(
      mds::Store::open(world.loop, device, label, Access::kRead, mds::Store::kDefaultCachePages));
  mds::Transaction transaction = TRY(store->begin());
  report.passes(
      mds::Journal(world.loop, device, label.filesystem, store->geometry()).check_anchors());
  const MountState state = TRY(transaction.master()).state;
  if (state == MountState::kUnderRepair) report.problem("a repair is unfinished");
  if (state == MountState::kMounted) {
    report.notes.emplace_back(
        "the server did not stop cleanly; its journal was taken into account");
  }
  SpaceCheck space(transaction, report);
  TRY(space.check_metadata_device());

  DeviceFinder finder(world, label.filesystem, DeviceFinder::Role::kChecker);
  std::vector<AgNumber> accounted;
  for (const AgEntry& entry : TRY(mds::AgList(transaction).entries())) {
    space.add_ag(entry);
    report.total_blocks += entry.total_blocks;
    report.passes([&]() -> Status {
      const AgDescription description = mds::description_of(entry);
      DeviceSet& ag = *devices.emplace_back(TRY(finder.open(description)));
      note_degradation(ag, description.members, fmt::format("AG {}", raw(description.number)),
                       report);
      report.passes(check_members(ag, {label.filesystem, entry.number}));
      if (entry.needs_rebuild != 0) {
        report.notes.push_back(
            fmt::format("the free-space trees of AG {} await a rebuild", raw(entry.number.get())));
        return {};
      }
      TRY(store->attach(entry.number, ag));
      TRY(space.check_free_space(entry));
      accounted.push_back(entry.number);
      return {};
    }());
  }
  TRY(mds::Roster(transaction).all());
  TRY(space.check_grants());
  TRY(check_inodes(transaction, space, report));
  for (const AgNumber ag : accounted) space.check_nothing_is_lost(ag);
  return {};
}

}  // namespace

Result<CheckReport> check_filesystem(World& world, const std::string& path) {
  const auto mirror = TRY(mds::MetadataDevice::open(
      world, TRY(world.devices.open(path, Access::kRead)), Access::kRead));
  mds::MetadataDevice& device = *mirror;
  const Label label = device.label();
  CheckReport report;
  const Status unowned = require_no_owner(world.loop, device.sound_half(), label);
  if (!unowned && unowned.error().code == EBUSY) return fail(unowned.error());
  report.passes(unowned);
  TRY(device.claim(kOwnerClaim));
  report.passes(mds::require_current(world, device));
  report.passes(check_all(world, device, label, report));
  return report;
}

}  // namespace sanfs::tools
