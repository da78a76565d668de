#include "client/data/ag_set.h"

#include <absl/cleanup/cleanup.h>

#include "common/ag/device_finder.h"
#include "common/ag/registration.h"
#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

constexpr Duration kPause = 1s;

}  // namespace

Status AgSet::join(const wire::Hello::Reply& welcome, std::optional<ClientId> earlier) {
  client_ = ClientId{welcome.client()};
  earlier_ = earlier;
  filesystem_ = id_from_wire(welcome.filesystem());
  for (const wire::Presence& lost : welcome.lost()) lost_clients_.push_back(from_wire(lost));
  open_ = {};
  return rescan();
}

Status AgSet::rescan() {
  const std::scoped_lock lock(scanning_);
  TRY(open_);
  const auto list = TRY(server_.call(wire::ListAgs()));
  DeviceFinder finder(world_, filesystem_, DeviceFinder::Role::kClient);
  std::map<AgNumber, Ag> found;
  Status outcome;
  for (const wire::Ag& listed : list.ags()) {
    const AgDescription ag = from_wire(listed);
    if (ags_.contains(ag.number) || ag.members.empty()) continue;
    if (auto device = finder.open(ag)) {
      found.emplace(ag.number, Ag{std::move(*device), ag, {world_.loop, buffers_}});
    } else if (outcome) {
      outcome = fail(device.error());
    }
  }
  if (!found.empty() || !is_attached_) TRY(attach(found));
  while (!found.empty()) {
    auto ag = found.extract(found.begin());
    Status taken = register_on(ag.mapped());
    if (taken) taken = ag.mapped().device->claim(client_);
    if (taken) ags_.insert(std::move(ag));
    if (outcome) outcome = std::move(taken);
  }
  if (!outcome && outcome.error().code == EBUSY) mender_.schedule(kPause);
  return outcome;
}

// The server must know how to fence us, and that our keys are in use, before we write anything.
Status AgSet::attach(const std::map<AgNumber, Ag>& found) {
  wire::Attach request;
  std::vector<const BlockDevice*> devices;
  for (const auto* ags : {&std::as_const(ags_), &found}) {
    for (const auto& [number, ag] : *ags) {
      wire::Attach::Reach& reach = *request.add_ags();
      reach.set_ag(raw(number));
      for (const auto& member : ag.device->members()) reach.add_keys(key_on(*member.device));
      devices.push_back(ag.device.get());
    }
  }
  if (!devices.empty()) request.set_claim_scope(devices.front()->claim_scope());
  if (const auto earlier = std::exchange(earlier_, {})) request.add_gone(raw(*earlier));
  for (const Presence& lost : std::exchange(lost_clients_, {})) {
    if (is_provably_gone(lost, world_.host, devices)) request.add_gone(raw(lost.client));
  }
  TRY(server_.call(request));
  is_attached_ = true;
  return {};
}

Status AgSet::register_on(const Ag& ag) {
  for (size_t index = 0; index < ag.description.members.size(); ++index) {
    BlockDevice& member = *ag.device->members()[index].device;
    if (!ag.description.members[index].is_reserved || TRY(register_host(member))) continue;
    return fail(EACCES,
                "the server has reserved {}, and this mount cannot register on it; "
                "mount as root, on the whole device",
                member.name());
  }
  return {};
}

// A key is not preempted for a client while another in good standing shares it. So if we still have
// our lease, this host was fenced for a server, and that is the only program that must end first.
Status AgSet::register_again(Ag& ag) {
  for (const LinearDevice::Member& member : ag.device->members()) {
    Reservations* reservations = member.device->reservations();
    if (reservations == nullptr || !reservations->covers_host()) continue;
    while (!reservations->is_registered().value_or(true)) {
      // A write that was begun under an older lease must not slip in behind the new key.
      operation_ended_.wait([&] { return !ag.is_registering; });
      ag.is_registering = true;
      const absl::Cleanup done = [&] {
        ag.is_registering = false;
        operation_ended_.notify_all();
      };
      operation_ended_.wait([&] { return ag.in_flight == 0; });
      if (reservations->is_registered().value_or(true)) break;
      TRY(open_);
      TRY(server_.await_renewal());
      const auto registered = register_host(*member.device, kOwnerClaim);
      if (!registered && registered.error().code != EBUSY) return fail(registered.error());
    }
  }
  return {};
}

void AgSet::mend() {
  // An AG may have been added while this client was away.
  if (server_.await_same_lease()) std::ignore = rescan();
  std::vector<AgNumber> reserved;
  for (const auto& [number, ag] : ags_) {
    if (ag.description.members.front().is_reserved) reserved.push_back(number);
  }
  // A failure is met again by the next write.
  std::ignore = for_each_at_once(world_.loop, reserved, [&](AgNumber number) {
    return keep_open(number, [&](Ag& ag) { return register_again(ag); });
  });
}

AgNumber AgSet::nth(size_t index) const {
  if (ags_.empty()) return {};
  return std::next(ags_.begin(), static_cast<ptrdiff_t>(index % ags_.size()))->first;
}

Status AgSet::keep_open(AgNumber number, absl::FunctionRef<Status(Ag&)> work) {
  const Status scanned = ags_.contains(number) ? Status() : rescan();
  TRY(open_);
  const auto ag = ags_.find(number);
  if (ag == ags_.end()) {
    return fail(EIO, "cannot reach AG {}: {}", raw(number),
                scanned ? "it is offline" : scanned.error().text());
  }
  ++operations_;
  const absl::Cleanup ended = [&] {
    --operations_;
    operation_ended_.notify_all();
  };
  return work(ag->second);
}

Status AgSet::attempt(Ag& ag, absl::FunctionRef<Status(Ag&)> operation) {
  do {
    operation_ended_.wait([&] { return !ag.is_registering; });
    TRY(server_.await_same_lease());
  } while (ag.is_registering);
  ++ag.in_flight;
  Status status = operation(ag);
  if (--ag.in_flight == 0 && ag.is_registering) operation_ended_.notify_all();
  return status;
}

Status AgSet::with_ag(AgNumber number, absl::FunctionRef<Status(Ag&)> operation) {
  return keep_open(number, [&](Ag& ag) -> Status {
    Status status = attempt(ag, operation);
    if (status || status.error().code != EBADE) return status;
    // The device refused the command whole, so it is safe to give it again.
    TRY(register_again(ag));
    status = attempt(ag, operation);
    return status ? status : fail(EIO, "{}", status.error().text());
  });
}

// If the lease has lapsed meanwhile, the blocks may have been another file's by then.
Status AgSet::read(Location location, MutableBytes into) {
  return with_ag(location.ag, [&](Ag& ag) -> Status {
    TRY(ag.device->read(location.block, into));
    return server_.await_same_lease();
  });
}

Status AgSet::write(Location location, const Slice& from) {
  return with_ag(location.ag, [&](Ag& ag) {
    Status written = ag.gatherer.write(*ag.device, location.block, from);
    ag.flusher.note_write();
    return written;
  });
}

Status AgSet::flush(const std::set<AgNumber>& numbers) {
  return for_each_at_once(world_.loop, numbers, [&](AgNumber number) {
    return with_ag(number, [](Ag& ag) { return ag.flusher.flush(*ag.device); });
  });
}

// A flush that fails ends them too, and its error is met again by the next.
void AgSet::end_repeats(std::set<AgNumber> numbers) {
  std::erase_if(numbers, [&](AgNumber number) { return !repeats_writes(number); });
  std::ignore = flush(numbers);
}

bool AgSet::repeats_writes(AgNumber number) const {
  return ags_.contains(number) && ags_.at(number).device->repeats_writes();
}

void AgSet::close(const Error& why) {
  if (open_) open_ = fail(why);
  const std::scoped_lock lock(scanning_);
  operation_ended_.wait([&] { return operations_ == 0; });
  ags_.clear();
  is_attached_ = false;
}

}  // namespace sanfs::client
