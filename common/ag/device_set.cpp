#include "common/ag/device_set.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "common/format/block.h"
#include "common/io/sync.h"

namespace sanfs {

DeviceSet::DeviceSet(Loop& loop, std::string name, std::vector<Member> members)
    : loop_(loop), name_(std::move(name)), members_(std::move(members)), debts_(members_.size()) {}

void DeviceSet::set_member(size_t index, Member member) {
  const Member last = std::exchange(members_.at(index), std::move(member));
  Debt& debt = debts_[index];
  if (last.device && last.device != members_[index].device) {
    debt.orphaned = debt.ended;
    last.device->stop_waiting();
  }
  if (members_[index].state == MemberState::kStale) debt.settled = debt.ended;
}

bool DeviceSet::is_readable(size_t member) const {
  return members_[member].device && members_[member].state == MemberState::kSound;
}

Failure DeviceSet::absent(size_t member) const {
  return fail(EIO, "member {} of {} is {}", member, name_,
              members_[member].state == MemberState::kSound ? "missing" : "stale");
}

Status DeviceSet::require_within(BlockAddress first, size_t bytes) const {
  if (first.value <= block_count() && bytes / kBlockBytes <= block_count() - first.value) return {};
  return fail(EIO, "block {} lies past the end of {}", first.value, name_);
}

Status DeviceSet::read_cell(MemberBlock cell, MutableBytes into) {
  if (!is_readable(cell.member)) return absent(cell.member);
  const std::shared_ptr<BlockDevice> device = members_[cell.member].device;
  return device->read(cell.block, into);
}

Status DeviceSet::change(size_t member, absl::FunctionRef<Status(BlockDevice&)> write) {
  if (members_[member].state == MemberState::kStale) return {};
  const std::shared_ptr<BlockDevice> device = members_[member].device;
  Status written = device ? write(*device) : absent(member);
  if (written && device != members_[member].device) written = absent(member);
  if (device == members_[member].device && device) ++debts_[member].ended;
  return excuse(member, device.get(), std::move(written));
}

// One whose rebuild has begun since the command did will get those blocks from the rebuild.
Status DeviceSet::excuse(size_t member, const BlockDevice* device, Status outcome) {
  const Member& now = members_[member];
  if (now.state == MemberState::kStale) return {};
  if (now.state == MemberState::kRebuilding && now.device && now.device.get() != device) return {};
  if (outcome || !on_failure_) return outcome;
  return on_failure_(member, outcome.error());
}

Status DeviceSet::flush_member(size_t member) {
  const std::shared_ptr<BlockDevice> device = members_[member].device;
  Debt& debt = debts_[member];
  if (debt.settled < debt.orphaned) return excuse(member, device.get(), absent(member));
  if (!device) return {};
  const uint64_t covered = debt.ended;
  Status flushed = device->flush();
  if (flushed) debt.settled = std::max(debt.settled, covered);
  return excuse(member, device.get(), std::move(flushed));
}

Status DeviceSet::flush() {
  absl::InlinedVector<size_t, 2> in_use;
  for (size_t member = 0; member < members_.size(); ++member) {
    if (members_[member].state != MemberState::kStale) in_use.push_back(member);
  }
  return for_each_at_once(loop_, in_use, [&](size_t member) { return flush_member(member); });
}

Status DeviceSet::read_mirrored(std::span<const MemberBlock> cells, MutableBytes into) {
  if (std::ranges::none_of(cells,
                           [&](const MemberBlock& cell) { return is_readable(cell.member); }))
    return fail(EIO, "{} has no member left", name_);
  Status outcome = fail(EIO);
  for (const MemberBlock& cell : cells) {
    if (!is_readable(cell.member)) continue;
    if (!outcome) {
      outcome = read_cell(cell, into);
    } else if (Block other; read_cell(cell, other) && is_sealed(other)) {
      std::ranges::copy(other, into.begin());
    }
    if (outcome && (into.size() > kBlockBytes || is_sealed(into))) break;
  }
  return outcome;
}

Status DeviceSet::write_mirrored(std::span<const MemberBlock> cells, Bytes from) {
  return for_each_at_once(loop_, cells, [&](const MemberBlock& cell) {
    return change(cell.member, [&](BlockDevice& device) { return device.write(cell.block, from); });
  });
}

bool DeviceSet::repeats_writes() const {
  return std::ranges::any_of(members_, [](const Member& member) {
    return member.device && member.device->repeats_writes();
  });
}

Status DeviceSet::claim(ClientId holder) {
  for (const Member& member : members_) {
    if (member.device) TRY(member.device->claim(holder));
  }
  return {};
}

bool DeviceSet::claimed_by(std::optional<ClientId> holder) const {
  return std::ranges::any_of(members_, [&](const Member& member) {
    return member.device && member.device->claimed_by(holder);
  });
}

}  // namespace sanfs
