#include "srp-target/control.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::target {
namespace {

constexpr size_t kMostGrants = 4096;
// Every filesystem, volume manager and partition table leaves a mark within these.
constexpr uint64_t kMarkedBlocks = 2 * kMiB / kBlockBytes;

template <class T, class... Others>
constexpr bool kIsAnyOf = (std::is_same_v<T, Others> || ...);

void describe(const stored::Pool::Disk& disk, wire::ListVolumes::Disk& out) {
  out.set_path(disk.path());
  out.set_device(disk.device());
  out.set_blocks(disk.blocks());
}

// No one member of a spread volume can tell.
Status require_no_data(Unit& unit) {
  Space& volume = unit.space();
  const size_t size = std::min(volume.block_count(), kMarkedBlocks) * kBlockBytes;
  const Buffer start = Buffer::allocate(size);
  if (unit.share() == nullptr && volume.health() && volume.read({}, start.first(size)) &&
      std::ranges::count(start.first(size), std::byte{}) == std::ssize(start.first(size)))
    return {};
  return fail(ENOTEMPTY, "{} may hold data; pass --force to destroy it",
              unit.volume().record().name());
}

}  // namespace

template <class Request>
Status Control::answer_as(Channel& channel, const Frame& frame) {
  constexpr bool kNeedsAdmin =
      kIsAnyOf<Request, wire::RemoveVolume, wire::SetGrant, wire::AddDisk, wire::AttachTiers,
               wire::DetachTiers, wire::SetGroup, wire::ChangeSpread, wire::LendBlocks,
               wire::ReceiveBlocks, wire::GiveBlocks>;
  const auto reply =
      kNeedsAdmin && !channel.is_admin() ? lacks_admin_key() : serve(TRY(frame.parse<Request>()));
  if (reply) {
    channel.send(MessageKind::kReply, frame.call, *reply);
  } else {
    channel.send(MessageKind::kFailure, frame.call, failure_of(reply.error()));
  }
  return {};
}

Status Control::answer(Channel& channel, const Frame& frame) {
#define SANFS_DISPATCH(Name, number) \
  if (raw(frame.kind) == (number)) return answer_as<wire::Name>(channel, frame);
  SANFS_TARGET_REQUESTS(SANFS_DISPATCH)
#undef SANFS_DISPATCH
  return fail(EPROTO, "it sent a message of unknown kind {}", raw(frame.kind));
}

Result<std::shared_ptr<Unit>> Control::find(const std::string& name) const {
  const auto unit = units_.all().find(TRY(pool_.find(name))->record().identity());
  if (unit == units_.all().end()) return fail(EBUSY, "{} is being made or removed", name);
  return unit->second;
}

size_t Control::count_initiators(const Unit& unit) const {
  return std::ranges::count_if(units_.nexuses,
                               [&](const auto& entry) { return unit.is_visible_to(entry.second); });
}

Result<wire::OpenVolume::Reply> Control::serve(const wire::OpenVolume& request) {
  const auto unit = TRY(find(request.name()));
  if (unit->share() != nullptr && !request.takes_share()) return fail(EREMOTE);
  const Logins::Ticket ticket = logins_.issue_ticket(unit->identity());
  wire::OpenVolume::Reply reply;
  reply.set_identity(ticket.volume);
  reply.set_ticket(std::string(as_text(packed_bytes(ticket.secret))));
  reply.set_proof(ticket.proof);
  reply.set_rdma(options_.rdma_address);
  return reply;
}

Result<wire::ListVolumes::Reply> Control::serve(const wire::ListVolumes& /*request*/) {
  const std::scoped_lock lock(changing_);
  wire::ListVolumes::Reply reply;
  to_wire(pool_.id(), reply.mutable_pool());
  *reply.mutable_group() = group();
  for (const auto& [name, volume] : pool_.volumes()) {
    Unit& unit = *TRY(find(name));
    wire::ListVolumes::Volume& entry = *reply.add_volumes();
    entry.set_name(name);
    entry.set_lun(volume->record().lun());
    entry.set_blocks(unit.space().block_count());
    entry.set_held_blocks(volume->held_blocks());
    entry.set_lost_blocks(volume->lost_blocks());
    if (unit.share() != nullptr) *entry.mutable_spread() = unit.share()->spread();
    if (volume->record().has_tiers())
      describe(volume->record().tiers().flash(), *entry.mutable_flash());
    *entry.mutable_grants() = volume->record().grants();
    if (const Status health = unit.space().health(); !health)
      entry.set_problem(health.error().text());
    entry.set_initiators(count_initiators(unit));
    entry.set_tcp_bytes(unit.bytes_moved[0]);
    entry.set_rdma_bytes(unit.bytes_moved[1]);
  }
  for (const Disk& disk : pool_.disks()) {
    wire::ListVolumes::Disk& entry = *reply.add_disks();
    describe(disk.record(), entry);
    entry.set_free_blocks(disk.free.total_length());
    if (!disk.health()) entry.set_problem(disk.health().error().text());
  }
  return reply;
}

Result<wire::CreateVolume::Reply> Control::serve(const wire::CreateVolume& request) {
  const std::scoped_lock lock(changing_);
  uint64_t allowed = options_.request_limit_blocks;
  for (const auto& [name, volume] : pool_.volumes()) {
    if (volume->record().on_request()) allowed -= std::min(allowed, volume->block_count());
  }
  if (request.on_request() && request.blocks() > allowed) {
    return fail(EDQUOT, "the target's --request-limit allows only {} more",
                format_size(allowed * kBlockBytes));
  }
  stored::Volume record;
  record.set_name(request.name());
  record.set_on_request(request.on_request());
  TRY(units_.add(TRY(pool_.create(record, std::array{VolumeRange::of({}, request.blocks())}))));
  log::info("made volume {}", request.name());
  return wire::CreateVolume::Reply();
}

Result<wire::GrowVolume::Reply> Control::serve(const wire::GrowVolume& request) {
  const std::scoped_lock lock(changing_);
  const auto volume = TRY(pool_.find(request.name()));
  if (!volume->record().spread().empty())
    return fail(ENOTSUP, "{} is spread, and so cannot grow", request.name());
  TRY(pool_.grow(*volume, request.blocks()));
  units_.tell_all(*TRY(find(request.name())), Refusal::kCapacityChanged);
  return wire::GrowVolume::Reply();
}

Result<wire::RemoveVolume::Reply> Control::serve(const wire::RemoveVolume& request) {
  const std::scoped_lock lock(changing_);
  const auto volume = TRY(pool_.find(request.name()));
  const auto unit = TRY(find(request.name()));
  const Status unneeded = request.force() ? Status() : require_no_data(*unit);
  if (const size_t users = count_initiators(*unit); users > 0) {
    return fail(EBUSY, "{} is in use by {}; stop them, or revoke their grants", request.name(),
                count_of(users, "initiator"));
  }
  TRY(unneeded);
  if (volume->record().has_tiers())
    return fail(EBUSY, "{} has tiers; run `sanfs volume tier detach` first", request.name());
  units_.remove(*volume);  // First, so that no one begins to use it meanwhile.
  if (const Status removed = pool_.remove(*volume); !removed) {
    TRY(units_.add(volume));
    return fail(removed.error());
  }
  log::info("removed volume {}", request.name());
  return wire::RemoveVolume::Reply();
}

Result<wire::SetGrant::Reply> Control::serve(const wire::SetGrant& request) {
  const std::scoped_lock lock(changing_);
  const auto volume = TRY(pool_.find(request.name()));
  if (!volume->record().spread().empty())
    return fail(ENOTSUP, "{} is spread, and only sanfs's own programs can follow that",
                request.name());
  stored::Volume record = volume->record();
  auto& grants = *record.mutable_grants();
  const auto found = std::find(grants.begin(), grants.end(), request.guid());
  if (found == grants.end() && !request.is_granted()) {
    return fail(ENOENT, "{} is not granted to {}", request.name(),
                srp::format_guid(request.guid()));
  }
  if (found != grants.end()) grants.erase(found);
  if (request.is_granted()) grants.Add(request.guid());
  if (std::cmp_greater(grants.size(), kMostGrants))
    return fail(ENOSPC, "a volume has at most {} grants", kMostGrants);
  TRY(volume->become(record));
  Unit& changed = *TRY(find(request.name()));
  changed.abort([&](const Task& task) { return !changed.is_visible_to(task.nexus); });
  for (const auto& [id, nexus] : units_.nexuses) {
    if (id.has_key != 0 || id.initiator.guid != request.guid()) continue;
    for (const auto& [identity, unit] : units_.all())
      units_.tell(id, *unit, Refusal::kUnitsChanged);
  }
  return wire::SetGrant::Reply();
}

stored::Pool::Disk Control::record_of(const wire::AddDisk& disk) {
  stored::Pool::Disk record;
  record.set_path(disk.path());
  record.set_device(disk.device());
  record.set_blocks(disk.blocks());
  return record;
}

Result<wire::AddDisk::Reply> Control::serve(const wire::AddDisk& request) {
  const std::scoped_lock lock(changing_);
  TRY(pool_.add_disk(record_of(request)));
  log::info("added the disk {}", request.path());
  wire::AddDisk::Reply reply;
  reply.set_free_blocks(pool_.disks().back().free.total_length());
  return reply;
}

}  // namespace sanfs::target
