// How an AgSet finds its devices, and follows them as they come and go.

#include "client/data/ag_set.h"
#include "common/ag/ag_views.h"
#include "common/ag/registration.h"
#include "common/base/log.h"
#include "common/format/records.h"
#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr Duration kPause = 1s;
// Whichever members or AG may be lost, the server can still see a claim.
constexpr size_t kScopesPerAg = 3;

bool is_same(const MemberDescription& one, const MemberDescription& other) {
  return one.device == other.device && one.epoch == other.epoch;
}

// Its number may have passed to another.
bool is_same(const AgDescription& one, const AgDescription& other) {
  return one.joining == other.joining && one.members.size() == other.members.size() &&
         std::ranges::any_of(one.members, [&](const MemberDescription& member) {
           return std::ranges::contains(other.members, member.device, &MemberDescription::device);
         });
}

}  // namespace

Status AgSet::join(const wire::Hello::Reply& welcome, std::optional<ClientId> earlier) {
  client_ = ClientId{welcome.client()};
  earlier_ = earlier;
  filesystem_ = id_from_wire(welcome.filesystem());
  for (const wire::Presence& lost : welcome.lost()) lost_clients_.push_back(from_wire(lost));
  open_ = {};
  return rescan();
}

Status AgSet::learn(const wire::AgsChanged& notice) {
  if (!TRY(map_.learn(notice))) return {};
  follow_map();
  mender_.schedule();
  return {};
}

// A member whose rebuild has begun counts as stale until it has been looked for. The rebuild waits
// for what was written before that.
void AgSet::follow_map() {
  std::erase_if(ags_, [&](const auto& entry) {
    Ag& ag = *entry.second;
    const AgDescription* told = map_.find(entry.first);
    const bool is_gone = told == nullptr || !is_same(*told, ag.description);
    for (size_t index = 0; index < ag.description.members.size(); ++index) {
      DeviceSet::Member member;
      if (!is_gone) {
        const MemberDescription& now = told->members[index];
        const bool is_known = is_same(now, ag.description.members[index]);
        member.state =
            is_known || now.state == MemberState::kSound ? now.state : MemberState::kStale;
        if (is_known && now.is_in_use()) member.device = ag.device->members()[index].device;
      }
      if (member.device != ag.device->members()[index].device) is_attached_ = false;
      ag.device->set_member(index, std::move(member));
    }
    return is_gone;
  });
}

bool AgSet::is_up_to_date() const {
  return std::ranges::all_of(ags_, [&](const auto& entry) {
    const auto is_current = [](const MemberDescription& told, const MemberDescription& own) {
      return !told.is_in_use() || is_same(told, own);
    };
    return std::ranges::equal(map_.find(entry.first)->members, entry.second->description.members,
                              is_current);
  });
}

bool AgSet::is_complete(AgNumber number) const {
  const auto is_at_hand = [](const MemberDescription& told, const DeviceSet::Member& own) {
    return !told.is_in_use() || own.device;
  };
  return ags_.contains(number) &&
         std::ranges::equal(map_.find(number)->members, ags_.at(number)->device->members(),
                            is_at_hand);
}

Status AgSet::rescan() {
  const std::scoped_lock lock(scanning_);
  TRY(open_);
  wire::ListAgs request;
  const std::vector<AgNumber> online = map_.online();
  for (const AgNumber number : online) {
    if (is_complete(number)) request.add_known(raw(number));
  }
  if (is_attached_ && std::cmp_equal(request.known_size(), online.size())) return {};

  const auto list = TRY(server_.call(request));
  DeviceFinder finder(world_, filesystem_, DeviceFinder::Role::kClient);
  std::vector<Arrival> arrivals;
  Status outcome;
  for (const wire::Ag& listed : list.ags()) {
    Status found = look_for(finder, from_wire(listed), arrivals);
    if (outcome) outcome = std::move(found);
  }
  if (!arrivals.empty() || !is_attached_) TRY(attach(arrivals));

  std::set<std::shared_ptr<Ag>> refused;
  for (const Arrival& arrival : arrivals) {
    Status taken = take_in(arrival);
    if (!taken) refused.insert(arrival.ag);
    if (outcome) outcome = std::move(taken);
  }
  for (const auto& [ag, index, description, device] : arrivals) {
    if (refused.contains(ag)) continue;
    ag->description.members[index] = description;
    ag->device->set_member(index, {device, description.state});
    ags_.emplace(ag->description.number, ag);
  }
  follow_map();
  if (!outcome && outcome.error().code == EBUSY) mender_.schedule(kPause);
  return outcome;
}

std::shared_ptr<AgSet::Ag> AgSet::make_ag(const AgDescription& description) {
  const Geometry geometry(description);
  auto ag = std::make_shared<Ag>(
      view_data(world_.loop, buffers_, description,
                std::vector<DeviceSet::Member>(description.members.size())),
      description, WriteGatherer(world_.loop, buffers_, geometry.row_blocks()));
  if (!geometry.is_protected()) return ag;
  ag->device->on_failure([this, &own = ag->description](size_t member, const Error& why) -> Status {
    if (why.code == EBADE || why.code == ENOSPC) return fail(why);  // The member is none the worse.
    wire::MarkStale request;
    request.set_ag(raw(own.number));
    request.set_member(member);
    request.set_epoch(own.members[member].epoch);
    request.set_reason(why.text());
    TRY(server_.call(request));
    return {};
  });
  return ag;
}

Status AgSet::look_for(DeviceFinder& finder, const AgDescription& listed,
                       std::vector<Arrival>& arrivals) {
  TRY(check_joining(listed.joining, listed.members.size()));
  const bool is_new =
      !ags_.contains(listed.number) || !is_same(ags_.at(listed.number)->description, listed);
  const std::shared_ptr<Ag> ag = is_new ? make_ag(listed) : ags_.at(listed.number);
  const DeviceFinder::Found found = is_new ? TRY(finder.find(listed)) : finder.find_any(listed);
  for (size_t index = 0; index < listed.members.size(); ++index) {
    if (ag->device->members()[index].device) continue;
    arrivals.push_back({ag, index, listed.members[index], found.members[index].device});
    if (found.missing.contains(index)) log::warning("{}", found.missing.at(index).text());
  }
  return {};
}

// The server must know how to fence us, and that our keys are in use, before we write anything.
Status AgSet::attach(const std::vector<Arrival>& arrivals) {
  std::map<AgNumber, std::vector<DeviceSet::Member>> reached;
  for (const auto& [number, ag] : ags_) reached[number] = ag->device->members();
  for (const auto& [ag, index, description, device] : arrivals) {
    auto& members = reached[ag->description.number];
    members.resize(ag->description.members.size());
    members[index].device = device;
  }
  wire::Attach request;
  std::vector<const BlockDevice*> devices;
  for (const auto& [number, members] : reached) {
    wire::Attach::Reach& reach = *request.add_ags();
    reach.set_ag(raw(number));
    const size_t most_scopes =
        std::min(request.claim_scopes_size() + kScopesPerAg, kMostClaimScopes);
    for (const auto& [device, state] : members) {
      reach.add_keys(device ? key_on(*device) : kNotOpen);
      if (!device) continue;
      devices.push_back(device.get());
      if (std::cmp_less(request.claim_scopes_size(), most_scopes))
        request.add_claim_scopes(device->claim_scope());
    }
  }
  if (const auto earlier = std::exchange(earlier_, {})) request.add_gone(raw(*earlier));
  for (const Presence& lost : std::exchange(lost_clients_, {})) {
    if (is_provably_gone(lost, world_.host, devices)) request.add_gone(raw(lost.client));
  }
  TRY(server_.call(request));
  is_attached_ = true;
  return {};
}

Status AgSet::take_in(const Arrival& arrival) {
  if (!arrival.device) return {};
  if (arrival.description.is_reserved && !TRY(register_host(*arrival.device))) {
    return fail(EACCES,
                "the server has reserved {}, and this mount cannot register on it; "
                "mount as root, on the whole device",
                arrival.device->name());
  }
  return arrival.device->claim(client_);
}

}  // namespace sanfs::client
