#include "ag-tools/check/check.h"

#include "ag-tools/check/inode_check.h"
#include "mds/tree/filesystem.h"
#include "mds/tree/roster.h"

namespace sanfs::tools {
namespace {

template <BlockBody Superblock>
Status check_superblock_copy(BlockDevice& device, const Label& label) {
  const auto copy =
      read_body<Superblock>(device, label.filesystem, label.at(kSuperblockCopyAddress));
  if (!copy) return fail(EIO, "{}: {}", device.name(), copy.error().text());
  return {};
}

Status check_members(const LinearDevice& ag, const Label& label) {
  for (const LinearDevice::Member& member : ag.members()) {
    TRY(check_superblock_copy<MemberSuperblock>(*member.device, label));
    // The first is the ASB, which the journal covers.
    if (&member == &ag.members().front()) continue;
    TRY(read_body<MemberSuperblock>(*member.device, label.filesystem,
                                    label.at(kSuperblockAddress)));
  }
  return {};
}

Status check_all(World& world, BlockDevice& device, const Label& label, CheckReport& report) {
  report.passes(check_superblock_copy<MasterSuperblock>(device, label));
  std::vector<std::unique_ptr<LinearDevice>> devices;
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
      LinearDevice& ag = *devices.emplace_back(TRY(finder.open(mds::description_of(entry))));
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

Result<CheckReport> check_filesystem(World& world, BlockDevice& device) {
  const Label label = TRY(mds::read_metadata_label(device, Access::kRead));
  CheckReport report;
  const Status unowned = require_no_owner(world.loop, device, label);
  if (!unowned && unowned.error().code == EBUSY) return fail(unowned.error());
  report.passes(unowned);
  TRY(device.claim(kOwnerClaim));
  report.passes(check_all(world, device, label, report));
  return report;
}

}  // namespace sanfs::tools
