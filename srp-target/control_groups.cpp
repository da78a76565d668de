// The requests about groups and spread volumes.

#include "common/base/log.h"
#include "common/protocol/convert.h"
#include "srp-target/control.h"

namespace sanfs::target {

wire::Group Control::group() const {
  wire::Group group;
  return group.ParseFromString(pool_.group()) ? group : wire::Group();
}

Result<std::shared_ptr<Unit>> Control::find_share(const std::string& name) const {
  auto unit = TRY(find(name));
  if (unit->share() == nullptr) return fail(EINVAL, "{} is not spread", name);
  return unit;
}

Result<wire::SetGroup::Reply> Control::serve(const wire::SetGroup& request) {
  const std::scoped_lock lock(changing_);
  const auto& members = request.group().members();
  const auto pool_of = [](const wire::Group::Member& member) {
    return id_from_wire(member.pool());
  };
  const wire::Group last = group();
  if (std::cmp_greater(members.size(), srp::Placement::kMostMembers))
    return fail(EINVAL, "a group has at most {} members", srp::Placement::kMostMembers);
  if (!std::ranges::contains(members, pool_.id(), pool_of) ||
      !std::ranges::starts_with(members, last.members(), {}, pool_of, pool_of))
    return fail(EBUSY, "the target is a member of another group");
  TRY(pool_.set_group(request.group().SerializeAsString()));
  return wire::SetGroup::Reply();
}

Result<wire::LocateVolume::Reply> Control::serve(const wire::LocateVolume& request) {
  wire::LocateVolume::Reply reply;
  *reply.mutable_group() = group();
  const auto unit = find(request.name()).value_or(nullptr);
  if (!unit) return reply;
  reply.set_identity(unit->identity());
  if (unit->share() == nullptr) return reply;
  *reply.mutable_spread() = unit->share()->spread();
  reply.set_reservations(unit->reservations().encode());
  return reply;
}

Result<wire::CreateShare::Reply> Control::serve(const wire::CreateShare& request) {
  const std::scoped_lock lock(changing_);
  TRY(srp::Placement::check(request.spread()));
  auto unit = find_share(request.name()).value_or(nullptr);
  if (!unit || unit->identity() != request.identity()) {
    stored::Volume record;
    record.set_name(request.name());
    record.set_identity(request.identity());
    record.set_spread(request.spread().SerializeAsString());
    TRY(units_.add(TRY(pool_.create(record, Share::ranges_for(request.spread())))));
    unit = TRY(find(request.name()));
    log::info("made a share of volume {}", request.name());
  }
  if (count_initiators(*unit) > 0) return fail(EBUSY, "{} is in use already", request.name());
  if (!request.reservations().empty()) TRY(unit->adopt_reservations(request.reservations()));
  return wire::CreateShare::Reply();
}

Result<wire::ChangeSpread::Reply> Control::serve(const wire::ChangeSpread& request) {
  const std::scoped_lock lock(changing_);
  const auto unit = TRY(find_share(request.name()));
  const auto change = [&] { return unit->share()->change(request); };
  TRY(request.has_reservations() ? unit->while_reservations_are(request.reservations(), change)
                                 : change());
  return wire::ChangeSpread::Reply();
}

Result<wire::LendBlocks::Reply> Control::serve(const wire::LendBlocks& request) {
  const std::scoped_lock lock(changing_);
  return TRY(find_share(request.name()))->share()->lend(request);
}

Result<wire::ReceiveBlocks::Reply> Control::serve(const wire::ReceiveBlocks& request) {
  const std::scoped_lock lock(changing_);
  return TRY(find_share(request.name()))->share()->receive(request);
}

Result<wire::GiveBlocks::Reply> Control::serve(const wire::GiveBlocks& request) {
  const std::scoped_lock lock(changing_);
  TRY(TRY(find_share(request.name()))->share()->give(request.loan(), pool_));
  return wire::GiveBlocks::Reply();
}

}  // namespace sanfs::target
