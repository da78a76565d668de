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

Status mend_metadata_device(Repair& repair, BlockDevice& device) {
  const auto& say = repair.options.say;
  say("pass 1 of 5: superblocks, the journal and the AG list");
  TRY(require_known_owner(repair, device));
  TRY(mend_owner_block(repair, device, repair.label));
  const auto heartbeat =
      TRY(Heartbeat::start(repair.world, device, repair.label, repair.options.owner));
  const absl::Cleanup close = [&] {
    heartbeat->on_beat(nullptr);
    repair.store.reset();
  };
  TRY(open_store(repair, device));
  heartbeat->on_beat([&](const Status& beat) {
    if (!beat) repair.store->abandon(beat.error());
  });
  TRY(mend_ags(repair));
  say("pass 2 of 5: the trees and the bitmap");
  TRY(mend_trees(repair));
  say("pass 3 of 5: names");
  const Sightings inodes = TRY(mend_names(repair));
  say("pass 4 of 5: extents, counts and clients");
  TRY(mend_contents(repair, inodes));
  TRY(transact(*repair.store, [](mds::Transaction& transaction) -> Status {
    TRY(transaction.edit_master())->state = MountState::kClean;
    return {};
  }));
  TRY(repair.store->checkpoint());
  TRY(heartbeat->stop());
  return {};
}

}  // namespace

Result<uint64_t> repair_filesystem(World& world, const std::string& path,
                                   const RepairOptions& options) {
  auto device = TRY(world.devices.open(path, Access::kWrite));
  Repair repair{world, options, TRY(mds::read_metadata_label(*device, Access::kWrite))};
  TRY(mend_metadata_device(repair, *device));
  options.say("pass 5 of 5: free space");
  TRY(TRY(mds::Filesystem::open(world, std::move(device), {options.owner}))->close());
  return repair.losses;
}

}  // namespace sanfs::tools
