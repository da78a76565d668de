#include "ag-tools/repair/repair.h"

#include <absl/cleanup/cleanup.h>

#include "ag-tools/repair/passes.h"
#include "mds/tree/filesystem.h"

namespace sanfs::tools {
namespace {

// Without its owner block, a server can be neither watched nor fenced.
Status require_known_owner(Repair& repair, BlockDevice& device) {
  if (repair.options.owner.is_alone || read_owner(device, repair.label)) return {};
  const auto state = [&]() -> Result<MountState> {
    const auto store = TRY(mds::Store::open(repair.world.loop, device, repair.label, Access::kRead,
                                            mds::Store::kDefaultCachePages));
    return TRY(TRY(store->begin()).master()).state.get();
  }();
  if (state.value_or(MountState::kMounted) != MountState::kMounted) return {};
  return fail(
      EBUSY,
      "{} no longer says which server has it; once you are sure that none is left, pass --force",
      device.name());
}

// The admin's word can make a stale half the only one, when the other is gone for good.
Status require_current(Repair& repair, mds::MetadataDevice& device) {
  if (!device.may_be_outdated()) return {};
  const auto witnessed = mds::witnessed_generation(repair.world, device);
  if (witnessed && *witnessed <= device.generation()) return device.go_on_alone(0);
  if (!repair.options.owner.is_alone) {
    return fail(ESTALE,
                "{} may be stale, and its mirror is missing; bring that back, or pass --force to "
                "lose what it had",
                device.name());
  }
  if (witnessed)
    repair.lost("all changes since {} went stale; its files may hold other files' data",
                device.name());
  return device.go_on_alone(witnessed.value_or(0));
}

Status mend_metadata_device(Repair& repair, mds::MetadataDevice& device) {
  const auto& say = repair.options.say;
  say("pass 1 of 5: superblocks, the journal and the AG list");
  TRY(require_known_owner(repair, device));
  for (const auto& [half, state] : device.members()) {
    if (half) TRY(mend_owner_block(repair, *half, repair.label));
  }
  TRY(device.take(repair.options.owner));
  TRY(require_current(repair, device));
  const absl::Cleanup close = [&] {
    device.on_beat(nullptr);
    repair.store.reset();
  };
  TRY(open_store(repair, device));
  device.on_beat([&](const Status& beat) {
    if (!beat) repair.store->abandon(beat.error());
  });
  TRY(mend_ags(repair));
  say("pass 2 of 5: the trees and the bitmap");
  TRY(mend_trees(repair));
  TRY(repair.sift<AccountKey>(MetadataTree::kAccounts,
                              [](mds::Transaction&, const mds::Cursor& cursor) {
                                return cursor.value_as<AccountRecord>().has_value();
                              }));
  say("pass 3 of 5: names");
  const Sightings inodes = TRY(mend_names(repair));
  say("pass 4 of 5: extents, counts and clients");
  TRY(mend_contents(repair, inodes));
  TRY(transact(*repair.store, [](mds::Transaction& transaction) -> Status {
    TRY(transaction.edit_master())->state = MountState::kClean;
    return {};
  }));
  TRY(repair.store->checkpoint());
  return device.stop();
}

}  // namespace

Result<uint64_t> repair_filesystem(World& world, const std::string& path,
                                   const RepairOptions& options) {
  const auto open = [&] { return world.devices.open(path, Access::kWrite); };
  auto device = TRY(mds::MetadataDevice::open(world, TRY(open()), Access::kWrite));
  Repair repair{world, options, device->label()};
  TRY(mend_metadata_device(repair, *device));
  device.reset();
  options.say("pass 5 of 5: free space");
  TRY(TRY(mds::Filesystem::open(world, TRY(open()), {options.owner}))->close());
  return repair.losses;
}

}  // namespace sanfs::tools
