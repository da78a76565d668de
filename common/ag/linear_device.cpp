#include "common/ag/linear_device.h"

namespace sanfs {

LinearDevice::LinearDevice(std::vector<Member> members) : members_(std::move(members)) {
  for (const Member& member : members_) name_ += (name_.empty() ? "" : "+") + member.device->name();
}

uint64_t LinearDevice::block_count() const {
  uint64_t count = 0;
  for (const Member& member : members_) count += member.blocks;
  return count;
}

Result<BlockDevice*> LinearDevice::route(BlockAddress& first, size_t bytes) const {
  BlockAddress address = first;
  for (const Member& member : members_) {
    if (address.value < member.blocks) {
      if (bytes / kBlockBytes > member.blocks - address.value) break;
      first = address;
      return member.device.get();
    }
    address = address - member.blocks;
  }
  return fail(EIO, "no member of {} holds all of the {} bytes at block {}", name_, bytes,
              first.value);
}

Status LinearDevice::read(BlockAddress first, MutableBytes into) {
  BlockDevice* member = TRY(route(first, into.size()));
  return member->read(first, into);
}

Status LinearDevice::write(BlockAddress first, Bytes from) {
  BlockDevice* member = TRY(route(first, from.size()));
  return member->write(first, from);
}

Status LinearDevice::write_shared(BlockAddress first, const Slice& from) {
  BlockDevice* member = TRY(route(first, from.size));
  return member->write_shared(first, from);
}

Status LinearDevice::zero(BlockAddress first, uint64_t count) {
  BlockDevice* member = TRY(route(first, count * kBlockBytes));
  return member->zero(first, count);
}

Status LinearDevice::flush() {
  Status outcome;
  for (const Member& member : members_) {
    Status flushed = member.device->flush();
    if (outcome) outcome = std::move(flushed);
  }
  return outcome;
}

bool LinearDevice::repeats_writes() const {
  return std::ranges::any_of(members_,
                             [](const Member& member) { return member.device->repeats_writes(); });
}

Status LinearDevice::claim(ClientId holder) {
  for (const Member& member : members_) TRY(member.device->claim(holder));
  return {};
}

bool LinearDevice::claimed_by(std::optional<ClientId> holder) const {
  return std::ranges::any_of(
      members_, [&](const Member& member) { return member.device->claimed_by(holder); });
}

uint64_t LinearDevice::claim_scope() const {
  uint64_t scope = 0;
  for (const Member& member : members_) scope ^= member.device->claim_scope();
  return scope;
}

}  // namespace sanfs
