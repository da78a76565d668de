#include "client/data/ag_set.h"

#include <absl/cleanup/cleanup.h>

#include "common/ag/device_finder.h"
#include "common/ag/registration.h"
#include "common/base/log.h"
#include "common/protocol/convert.h"

namespace sanfs::client {

// A key is not preempted for a client while another in good standing shares it. So if we still have
// our lease, this host was fenced for a server, and that is the only program that must end first.
Status AgSet::register_again(Ag& ag) {
  for (const DeviceSet::Member& member : std::vector(ag.device->members())) {
    Reservations* reservations = member.device ? member.device->reservations() : nullptr;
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
  if (server_.await_same_lease()) {
    const Status found = rescan();
    if (!found && open_ && server_.health()) log::error("{}", found.error().text());
  }
  std::vector<AgNumber> reserved;
  for (const auto& [number, ag] : ags_) {
    if (std::ranges::any_of(ag->description.members, &MemberDescription::is_reserved))
      reserved.push_back(number);
  }
  // A failure is met again by the next write.
  std::ignore = for_each_at_once(world_.loop, reserved, [&](AgNumber number) {
    return keep_open(number, [&](Ag& ag) { return register_again(ag); });
  });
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
  const std::shared_ptr<Ag> held = ag->second;
  return work(*held);
}

Status AgSet::attempt(Ag& ag, absl::FunctionRef<Status(Ag&)> operation) {
  do {
    operation_ended_.wait([&] { return !ag.is_registering; });
    TRY(server_.await_same_lease());
  } while (ag.is_registering);
  ++ag.in_flight;
  Status status = operation(ag);
  if (!status && status.error().code == EIO) map_.note_trouble(ag.description.number);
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

Status AgSet::flush(AgNumber number) {
  return with_ag(number, [](Ag& ag) { return ag.flusher.flush(*ag.device); });
}

Status AgSet::with_parity_set(AgNumber number, absl::FunctionRef<Status(ParitySet&)> work) {
  return with_ag(number, [&](Ag& ag) -> Status {
    auto* set = dynamic_cast<ParitySet*>(ag.device.get());
    if (set == nullptr) return {};
    Status done = work(*set);
    ag.flusher.note_write();
    return done;
  });
}

Status AgSet::rebuild(AgExtent extent) {
  return with_parity_set(extent.start.ag,
                         [&](ParitySet& set) { return set.rebuild(extent.blocks()); });
}

Status AgSet::scrub(AgExtent extent, Findings& findings) {
  return with_parity_set(extent.start.ag,
                         [&](ParitySet& set) { return set.scrub(extent.blocks(), findings); });
}

// A flush that fails ends them too, and its error is met again by the next.
void AgSet::end_repeats(std::set<AgNumber> numbers) {
  std::erase_if(numbers, [&](AgNumber number) { return !repeats_writes(number); });
  std::ignore =
      for_each_at_once(world_.loop, numbers, [&](AgNumber number) { return flush(number); });
}

bool AgSet::repeats_writes(AgNumber number) const {
  return ags_.contains(number) && ags_.at(number)->device->repeats_writes();
}

void AgSet::close(const Error& why) {
  if (open_) open_ = fail(why);
  const std::scoped_lock lock(scanning_);
  operation_ended_.wait([&] { return operations_ == 0; });
  ags_.clear();
  is_attached_ = false;
}

}  // namespace sanfs::client
