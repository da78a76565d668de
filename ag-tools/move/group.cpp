#include "ag-tools/move/group.h"

#include <ranges>

#include "common/srp/placement.h"

namespace sanfs::tools {
namespace {

using srp::Placement;

constexpr size_t kMostAnnouncements = 100;
// A target hangs up after a minute of silence, and a low rate can make a pause longer than that.
constexpr Duration kRedialInterval = 10s;

template <class Request>
Request about(const std::string& name) {
  Request request;
  request.set_name(name);
  return request;
}

Status move_blocks(Caller& from, Caller& to, wire::ReceiveBlocks& delivery,
                   Placement::ShareRange range) {
  auto loan = about<wire::LendBlocks>(delivery.name());
  loan.set_first(range.begin.value);
  loan.set_count(range.length());
  auto lent = TRY(from.call(loan));
  delivery.set_first(range.begin.value);
  delivery.set_data(std::move(*lent.mutable_data()));
  *delivery.mutable_lost() = lent.lost();
  TRY(to.call(delivery));
  auto gift = about<wire::GiveBlocks>(delivery.name());
  gift.set_loan(lent.loan());
  TRY(from.call(gift));
  return {};
}

}  // namespace

Result<std::unique_ptr<Caller>> TargetGroup::call(const Address& target) const {
  return srp::call_target(loop_, TRY(find_portal_(target)).dial);
}

// A target that is in none counts as a group of one.
Result<wire::Group> TargetGroup::group_of(const Address& member) const {
  const auto list = TRY(ask(member, wire::ListVolumes()));
  wire::Group group = list.group();
  if (!group.members().empty()) return group;
  group.add_members()->set_pool(list.pool());
  group.mutable_members(0)->set_address(member.text());
  return group;
}

Status TargetGroup::create(const srp::VolumeAddress& address, uint64_t blocks) const {
  TRY(srp::require_unused_name(loop_, find_portal_, address));
  auto request = about<wire::CreateVolume>(address.volume);
  request.set_blocks(blocks);
  TRY(ask(address.target, request));
  return {};
}

Status TargetGroup::create_spread(const srp::VolumeAddress& address, uint64_t blocks,
                                  Random& random) const {
  TRY(srp::require_unused_name(loop_, find_portal_, address));
  wire::SetGroup settled;
  *settled.mutable_group() = TRY(group_of(address.target));
  TRY(ask(address.target, settled));
  auto request = about<wire::CreateShare>(address.volume);
  request.set_identity(random.next<uint64_t>() | 1);
  wire::Spread& spread = *request.mutable_spread();
  spread.set_blocks(blocks);
  spread.set_is_settled(true);
  for (const wire::Group::Member& member : settled.group().members())
    spread.add_members(member.address());
  for (int member = 0; member < spread.members_size(); ++member) {
    spread.set_own(member);
    const auto made = ask(TRY(srp::parse_target(spread.members(member))), request);
    if (made) continue;
    if (member > 0)
      std::ignore =
          remove(address, true);  // What stays is refused by name, and can be removed then.
    return fail(made.error().code, "on {}: {}", spread.members(member), made.error().text());
  }
  return {};
}

// All members are asked first, so that a refusal leaves it whole.
Status TargetGroup::remove(const srp::VolumeAddress& address, bool force) const {
  const srp::Whereabouts found = TRY(locate(address));
  std::vector<Address> holders;
  if (!found.reply.has_spread()) holders.push_back(found.address.target);
  const wire::Group group = found.reply.has_spread() ? found.reply.group() : wire::Group();
  for (const wire::Group::Member& member : group.members()) {
    const Address target = TRY(srp::parse_target(member.address()));
    for (const auto list = TRY(ask(target, wire::ListVolumes()));
         const auto& volume : list.volumes()) {
      if (volume.name() != address.volume) continue;
      if (volume.initiators() > 0 || volume.has_flash())
        return fail(EBUSY, "{} {} on {}", volume.name(),
                    volume.has_flash() ? "has tiers" : "is in use", member.address());
      holders.push_back(target);
    }
  }
  auto request = about<wire::RemoveVolume>(address.volume);
  request.set_force(force);
  for (const Address& holder : holders) TRY(ask(holder, request));
  return {};
}

Result<wire::Group> TargetGroup::enrol(const Address& member, const Address& joiner) const {
  wire::SetGroup request;
  wire::Group& group = *request.mutable_group() = TRY(group_of(member));
  const auto own = TRY(ask(joiner, wire::ListVolumes()));
  if (!std::ranges::contains(group.members(), own.pool(), &wire::Group::Member::pool)) {
    for (const auto& volume : own.volumes())
      TRY(srp::require_unused_name(loop_, find_portal_, {member, volume.name()}));
    wire::Group::Member& added = *group.add_members();
    added.set_pool(own.pool());
    added.set_address(joiner.text());
  }
  // The joiner first, since it may refuse.
  for (const wire::Group::Member& each : group.members() | std::views::reverse)
    TRY(ask(TRY(srp::parse_target(each.address())), request));
  return group;
}

Status TargetGroup::announce(const srp::VolumeAddress& first, const std::string& joiner) const {
  for (size_t attempt = 1;; ++attempt) {
    const auto known = TRY(srp::ask_about(loop_, find_portal_, first));
    auto share = about<wire::CreateShare>(first.volume);
    share.set_identity(known.identity());
    share.set_reservations(known.reservations());
    wire::Spread& spread = *share.mutable_spread();
    spread.set_blocks(known.spread().blocks());
    spread.set_own(known.spread().members_size());
    *spread.mutable_members() = known.spread().members();
    spread.add_members(joiner);
    TRY(ask(TRY(srp::parse_target(joiner)), share));

    auto change = about<wire::ChangeSpread>(first.volume);
    *change.mutable_members() = spread.members();
    change.set_reservations(known.reservations());
    const auto changed = ask(first.target, change);
    if (changed) return {};
    if (changed.error().code != EAGAIN || attempt == kMostAnnouncements)
      return fail(changed.error());
  }
}

Result<uint64_t> TargetGroup::move_shares(const std::string& name, const wire::Spread& spread,
                                          const Supervision& supervision) const {
  const Placement placement(spread.blocks());
  auto change = about<wire::ChangeSpread>(name);
  *change.mutable_members() = spread.members();
  std::vector<Address> members;
  std::vector<std::vector<Placement::ShareRange>> owed;
  uint64_t total = 0;
  for (const std::string& member : spread.members()) {
    TRY(ask(members.emplace_back(TRY(srp::parse_target(member))), change));
    const wire::Spread own =
        TRY(srp::ask_about(loop_, find_portal_, {members.back(), name})).spread();
    for (const auto range :
         owed.emplace_back(placement.owed_by(own.own(), Placement::Progress::of(own))))
      total += range.length();
  }

  auto delivery = about<wire::ReceiveBlocks>(name);
  delivery.set_mover(TRY(ask(members.back(), delivery)).mover());
  Pace pace(loop_, supervision);
  uint64_t done = 0;
  for (const auto& [member, ranges] : std::views::zip(members, owed)) {
    std::unique_ptr<Caller> from;
    std::unique_ptr<Caller> to;
    Instant dialed_at;
    for (Placement::ShareRange rest : ranges) {
      while (!rest.empty()) {
        const auto part =
            Placement::ShareRange::of(rest.begin, Placement::kStepBlocks).intersect(rest);
        if (!from || loop_.now() > dialed_at + kRedialInterval) {
          dialed_at = loop_.now();
          from = TRY(call(member));
          to = TRY(call(members.back()));
        }
        TRY(move_blocks(*from, *to, delivery, part));
        rest.begin = part.end;
        TRY(pace.advance(part.length(), done += part.length(), total));
      }
    }
  }
  // The first member last, since it is the one that is asked whether all is done.
  change.set_is_settled(true);
  for (const Address& member : members | std::views::reverse) TRY(ask(member, change));
  return done;
}

Result<uint64_t> TargetGroup::add(const Address& member, const Address& joiner,
                                  const Supervision& supervision) const {
  const wire::Group group = TRY(enrol(member, joiner));
  const Address first = TRY(srp::parse_target(group.members(0).address()));
  uint64_t moved = 0;
  for (const auto list = TRY(ask(first, wire::ListVolumes()));
       const auto& volume : list.volumes()) {
    while (volume.has_spread()) {
      const wire::Spread spread =
          TRY(srp::ask_about(loop_, find_portal_, {first, volume.name()})).spread();
      TRY(Placement::check(spread));
      if (!spread.is_settled()) {
        moved += TRY(move_shares(volume.name(), spread, supervision));
      } else if (spread.members_size() < group.members_size()) {
        TRY(announce({first, volume.name()}, group.members(spread.members_size()).address()));
      } else {
        break;
      }
    }
  }
  return moved;
}

}  // namespace sanfs::tools
