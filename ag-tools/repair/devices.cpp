// The blocks that lie at fixed places: superblocks, owner blocks, the journal and the AG list.

#include <set>

#include "ag-tools/repair/passes.h"
#include "common/ag/device_finder.h"
#include "common/ag/registration.h"
#include "mds/space/ag_list.h"
#include "mds/store/page_change.h"

namespace sanfs::tools {
namespace {

struct Member {
  std::string path;
  Label label;
};

template <BlockBody Superblock>
Status mend_superblocks(Repair& repair, BlockDevice& device, const Label& label,
                        absl::FunctionRef<Result<Superblock>(BlockAddress)> read) {
  const auto first = read(kSuperblockAddress);
  const auto copy = read(kSuperblockCopyAddress);
  if (first && copy) return {};
  Superblock sound = TRY(first ? first : copy);
  if constexpr (std::is_same_v<Superblock, MasterSuperblock>) {
    sound.state = first ? MountState::kClean : MountState::kUnderRepair;
  }
  TRY(write_body(device, label.filesystem,
                 label.at(first ? kSuperblockCopyAddress : kSuperblockAddress), sound));
  repair.mended("{}: {}; its twin took its place", device.name(),
                (first ? copy : first).error().text());
  return device.flush();
}

// Every device in sight that belongs to an AG of this filesystem.
std::vector<Member> look_around(const Repair& repair, const std::string& hint) {
  std::set<std::string> paths(repair.options.nearby.begin(), repair.options.nearby.end());
  for (const std::string& path : repair.world.devices.candidates(hint)) paths.insert(path);
  std::vector<Member> found;
  for (const std::string& path : paths) {
    const auto device = repair.world.devices.open(path, Access::kRead);
    const auto label = device ? read_label(**device).value_or(std::nullopt) : std::nullopt;
    if (label && label->filesystem == repair.label.filesystem && label->ag != kMetadataDevice) {
      found.push_back({path, *label});
    }
  }
  return found;
}

// For an AG whose entry is lost. Of a device and its copies, the real one has the latest beat.
Result<AgDescription> describe_from_labels(const Repair& repair, AgNumber number) {
  std::map<uint32_t, MemberDescription> members;
  uint32_t count = 1;
  AgDescription ag{number};
  for (const auto& [path, label] : look_around(repair, "")) {
    if (label.ag != number) continue;
    const auto device = TRY(repair.world.devices.open(path, Access::kRead));
    auto superblock =
        read_body<MemberSuperblock>(*device, label.filesystem, label.at(kSuperblockAddress));
    if (!superblock)
      superblock =
          read_body<MemberSuperblock>(*device, label.filesystem, label.at(kSuperblockCopyAddress));
    count = TRY(superblock).member_count;
    ag.joining = superblock->joining;
    const uint64_t beat = read_owner(*device, label).value_or(OwnerBlock()).beat;
    MemberDescription& member = members[superblock->member_index];
    if (beat >= member.beat) member = {label.device, superblock->device_blocks, beat, path};
  }
  if (members.size() != count || !check_joining(ag.joining, count)) {
    return fail(ENODEV,
                "the entry of AG {} is lost, and not all of its devices are in sight; name them "
                "with --devices",
                raw(number));
  }
  for (const auto& [index, member] : members) ag.members.push_back(member);
  if (Geometry(ag).is_protected()) {
    repair.options.say(
        fmt::format("AG {} no longer knows which of its members were stale; replace any that "
                    "was, and run `sanfs scrub`",
                    raw(number)));
  }
  return ag;
}

bool adds_up(const AgEntry& entry, AgNumber number) {
  const auto is_too_small = [](const MemberDescription& member) {
    return member.blocks <= kDeviceHeaderBlocks;
  };
  return entry.number == number && check_joining(entry.joining, entry.member_count) &&
         std::ranges::none_of(mds::description_of(entry).members, is_too_small);
}

Status read_ag_list(Repair& repair, mds::AgList& list) {
  const auto header = list.header();
  std::set<AgNumber> labelled;
  if (!header) repair.mended("{}; its entries took its place", header.error().text());
  for (const Member& member : look_around(repair, "")) labelled.insert(member.label.ag);
  for (uint32_t slot = 0; slot < kMostAgs; ++slot) {
    const AgNumber number{slot};
    const auto entry = list.entry(number);
    if (entry && entry->member_count == 0 && !(header && header->used_slots.test(slot))) continue;
    if (entry && adds_up(*entry, number)) {
      repair.ags.push_back(mds::description_of(*entry));
    } else if (labelled.contains(number) || (header && header->used_slots.test(slot))) {
      repair.ags.push_back(TRY(describe_from_labels(repair, number)));
      repair.mended("the entry of AG {}, from the labels of its devices", slot);
    }
  }
  return {};
}

Status mend_members(Repair& repair, const AgDescription& ag) {
  const Label label{repair.label.filesystem, ag.number};
  const auto finder = [&] {
    return DeviceFinder(repair.world, label.filesystem, DeviceFinder::Role::kServer);
  };
  // A device is not recognised without its owner block.
  for (const auto& [index, why] : finder().find_any(ag).missing) {
    const MemberDescription& member = ag.members[index];
    for (const auto& [path, seen] : look_around(repair, member.path)) {
      if (seen.device != member.device) continue;
      TRY(mend_owner_block(repair, *TRY(repair.world.devices.open(path, Access::kWrite)), seen,
                           member.beat));
    }
  }
  const DeviceFinder::Found found = TRY(finder().find(ag));
  for (const DeviceSet::Member& member : found.members) {
    if (!member.device) continue;
    TRY(register_host(*member.device));
    TRY(mend_superblocks<MemberSuperblock>(
        repair, *member.device, label, [&](BlockAddress address) {
          return read_body<MemberSuperblock>(*member.device, label.filesystem, label.at(address));
        }));
  }
  return {};
}

}  // namespace

Status mend_owner_block(Repair& repair, BlockDevice& device, const Label& label, uint64_t beat) {
  const auto owner = read_owner(device, label);
  if (owner) return {};
  TRY(register_host(device));
  TRY(device.claim(kOwnerClaim));
  repair.mended("{}; it was written afresh", owner.error().text());
  TRY(write_body(device, label.filesystem, label.at(kOwnerAddress), OwnerBlock{.beat = beat}));
  return device.flush();
}

Status open_store(Repair& repair, mds::MetadataDevice& device) {
  const Label& label = repair.label;
  for (const DeviceSet::Member& half : std::vector(device.members())) {
    if (!half.device) continue;
    TRY(mend_superblocks<MasterSuperblock>(repair, *half.device, label, [&](BlockAddress address) {
      return read_master(address == kSuperblockAddress ? device : *half.device, label, address);
    }));
  }
  TRY(device.reconcile_journal());
  mds::Journal journal(repair.world.loop, device, label.filesystem,
                       TRY(read_master(device, label)));
  if (const Status whole = journal.recover(mds::check_changes); !whole) {
    repair.lost("the last changes before the crash, as {}", whole.error().text());
    TRY(journal.cut_at_damage());
  } else if (const Status anchored = journal.check_anchors(); !anchored) {
    repair.mended("{}; its twin took its place", anchored.error().text());
  }
  repair.store = TRY(mds::Store::open(repair.world.loop, device, label, Access::kWrite,
                                      mds::Store::kDefaultCachePages));
  if (repair.store->drop_unsound_pages()) repair.has_changed_files = true;
  return transact(*repair.store, [&](mds::Transaction& transaction) -> Status {
    const MasterSuperblock& geometry = transaction.geometry();
    const MasterSuperblock master = transaction.master().value_or(geometry);
    if (master.state == MountState::kUnderRepair) repair.has_changed_files = true;
    auto& mended = *transaction.create<MasterSuperblock>(label.at(kSuperblockAddress)) = geometry;
    mended.state = MountState::kUnderRepair;
    mended.next_inode = master.next_inode;
    mended.next_client = master.next_client;
    return {};
  });
}

// The list is written afresh, which leaves every AG to await a rebuild.
Status mend_ags(Repair& repair) {
  TRY(transact(*repair.store, [&](mds::Transaction& transaction) -> Status {
    mds::AgList list(transaction);
    TRY(read_ag_list(repair, list));
    list.format();
    for (const AgDescription& ag : repair.ags) TRY(list.add(ag));
    return {};
  }));
  repair.store->drop_unreplayed();
  repair.store->start_checkpoints(
      [](AgNumber /*ag*/, const Error& why) -> Status { return fail(why); });
  TRY(repair.store->checkpoint());
  for (const AgDescription& ag : repair.ags) {
    if (const Status mended = mend_members(repair, ag); !mended)
      repair.options.say(mended.error().text());
  }
  return {};
}

}  // namespace sanfs::tools
