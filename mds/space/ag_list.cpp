#include "mds/space/ag_list.h"

#include <set>

#include "common/ag/geometry.h"

namespace sanfs::mds {
namespace {

Failure contradiction(std::string_view what) {
  return fail(EIO, "the AG list contradicts itself: {}; run fsck.sanfs", what);
}

}  // namespace

AgDescription description_of(const AgEntry& entry) {
  AgDescription ag{entry.number, {}, entry.joining, entry.is_draining != 0};
  std::string_view paths(entry.paths.data(), entry.paths.size());
  for (const MemberEntry& member :
       std::span(entry.members).first(std::min<size_t>(entry.member_count, kMostMembers))) {
    const std::string_view path = paths.substr(0, paths.find('\0'));
    paths.remove_prefix(std::min(path.size() + 1, paths.size()));
    ag.members.push_back({member.device, member.blocks, member.beat, std::string(path), false,
                          std::min(member.state.get(), MemberState::kStale), member.epoch});
  }
  return ag;
}

Result<std::vector<AgEntry>> AgList::entries() {
  const AgListHeader list = TRY(header());
  std::vector<AgEntry> found;
  std::set<std::string> devices;
  uint64_t total_blocks = 0;
  uint64_t free_blocks = 0;
  for (uint32_t slot = 0; slot < kMostAgs; ++slot) {
    if (!list.used_slots.test(slot)) continue;
    const AgEntry& ag = found.emplace_back(TRY(entry(AgNumber{slot})));
    const AgDescription description = description_of(ag);
    if (ag.number != AgNumber{slot} || !check_joining(ag.joining, ag.member_count) ||
        ag.total_blocks != Geometry(description).data_blocks() ||
        ag.free_blocks > ag.total_blocks) {
      return contradiction(fmt::format("the entry of AG {} does not add up", slot));
    }
    for (const MemberDescription& member : description.members) {
      if (devices.insert(member.device.text()).second) continue;
      return contradiction(fmt::format("device {} is listed twice", member.device.text()));
    }
    total_blocks += ag.total_blocks;
    free_blocks += ag.free_blocks;
  }
  if (list.ag_count != found.size() || list.total_blocks != total_blocks ||
      list.free_blocks != free_blocks) {
    return contradiction("its header is not the sum of its entries");
  }
  return found;
}

Status AgList::add(const AgDescription& ag) {
  AgListHeader& list = *TRY(transaction_.edit<AgListHeader>(header_location()));
  if (raw(ag.number) >= kMostAgs || list.used_slots.test(raw(ag.number)) ||
      !check_joining(ag.joining, ag.members.size())) {
    return fail(EINVAL, "AG {} cannot be added", raw(ag.number));
  }
  AgEntry& entry = *transaction_.create<AgEntry>(entry_location(ag.number));
  entry = {.number = ag.number,
           .needs_rebuild = 1,
           .member_count = ag.members.size(),
           .joining = ag.joining,
           .total_blocks = Geometry(ag).data_blocks()};
  list.used_slots.flip(raw(ag.number));
  list.ag_count += 1;
  list.total_blocks += entry.total_blocks;
  return update(ag);
}

Status AgList::update(const AgDescription& ag) {
  AgEntry& entry = *TRY(edit(ag.number));
  entry.is_draining = ag.is_draining ? 1 : 0;
  std::string paths;
  for (size_t index = 0; index < ag.members.size(); ++index) {
    const MemberDescription& member = ag.members[index];
    entry.members[index] = {member.device, member.blocks, member.beat, member.state, member.epoch};
    paths += member.path + '\0';
  }
  if (paths.size() > entry.paths.size()) {
    return fail(ENAMETOOLONG, "the paths of an AG's devices may take {} bytes in all",
                entry.paths.size());
  }
  entry.paths = {};
  std::ranges::copy(paths, entry.paths.begin());
  return {};
}

// The entry stays as a mark, so that no repair takes the labels of its devices for a lost AG.
Status AgList::remove(AgNumber ag) {
  TRY(set_free_blocks(ag, 0));
  AgEntry& entry = *TRY(edit(ag));
  AgListHeader& list = *TRY(transaction_.edit<AgListHeader>(header_location()));
  list.used_slots.flip(raw(ag));
  list.ag_count -= 1;
  list.total_blocks -= entry.total_blocks;
  entry = {.number = ag};
  return {};
}

Status AgList::set_free_blocks(AgNumber ag, uint64_t blocks) {
  AgEntry& entry = *TRY(edit(ag));
  TRY(transaction_.edit<AgListHeader>(header_location()))->free_blocks +=
      blocks - entry.free_blocks;
  entry.free_blocks = blocks;
  return {};
}

}  // namespace sanfs::mds
