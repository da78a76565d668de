#include "client/data/ag_set.h"

#include "common/ag/device_finder.h"
#include "common/protocol/convert.h"

namespace sanfs::client {

Status AgSet::join(const wire::Hello::Reply& welcome) {
  client_ = ClientId{welcome.client()};
  filesystem_ = id_from_wire(welcome.filesystem());
  for (const wire::Presence& lost : welcome.lost()) lost_clients_.push_back(from_wire(lost));
  return rescan();
}

Status AgSet::rescan() {
  const std::scoped_lock lock(scanning_);
  TRY(open_);
  const auto list = TRY(server_.call(wire::ListAgs()));
  DeviceFinder finder(world_, filesystem_, DeviceFinder::Role::kClient);
  std::map<AgNumber, std::unique_ptr<BlockDevice>> found;
  Status outcome;
  for (const wire::Ag& listed : list.ags()) {
    const AgDescription ag = from_wire(listed);
    if (ags_.contains(ag.number)) continue;
    auto device = finder.open(ag);
    const Status claimed = device ? (*device)->claim(client_) : fail(device.error());
    if (claimed) {
      found[ag.number] = std::move(*device);
    } else if (outcome) {
      outcome = claimed;
    }
  }
  if (!found.empty()) TRY(attach(std::move(found)));
  return outcome;
}

// The server must know how to tell that we are gone before we write anything.
Status AgSet::attach(std::map<AgNumber, std::unique_ptr<BlockDevice>> found) {
  wire::Attach request;
  std::vector<const BlockDevice*> devices;
  const auto add = [&](AgNumber number, const BlockDevice& device) {
    request.add_ags(raw(number));
    devices.push_back(&device);
  };
  for (const auto& [number, ag] : ags_) add(number, *ag.device);
  for (const auto& [number, device] : found) add(number, *device);
  request.set_claim_scope(devices.front()->claim_scope());
  for (const Presence& lost : std::exchange(lost_clients_, {})) {
    if (is_provably_gone(lost, world_.host, devices)) request.add_gone(raw(lost.client));
  }
  TRY(server_.call(request));
  for (auto& [number, device] : found) {
    ags_.emplace(number, Ag{std::move(device), {world_.loop, buffers_}});
  }
  return {};
}

AgNumber AgSet::nth(size_t index) const {
  if (ags_.empty()) return {};
  return std::next(ags_.begin(), static_cast<ptrdiff_t>(index % ags_.size()))->first;
}

Status AgSet::with_ag(AgNumber number, absl::FunctionRef<Status(Ag&)> operation) {
  const Status scanned = ags_.contains(number) ? Status() : rescan();
  TRY(open_);
  const auto ag = ags_.find(number);
  if (ag == ags_.end()) {
    return fail(EIO, "cannot reach AG {}: {}", raw(number),
                scanned ? "it is offline" : scanned.error().text());
  }
  ++operations_;
  Status status = operation(ag->second);
  --operations_;
  operation_ended_.notify_all();
  return status;
}

Status AgSet::read(Location location, MutableBytes into) {
  return with_ag(location.ag, [&](Ag& ag) { return ag.device->read(location.block, into); });
}

Status AgSet::write(Location location, Bytes from) {
  return with_ag(location.ag, [&](Ag& ag) {
    Status written = ag.gatherer.write(*ag.device, location.block, from);
    ++ag.writes_ended;
    return written;
  });
}

Status AgSet::flush(const std::set<AgNumber>& numbers) {
  return for_each_at_once(world_.loop, numbers, [&](AgNumber number) {
    return with_ag(number, [](Ag& ag) {
      const uint64_t wanted = ag.writes_ended;
      const std::scoped_lock lock(ag.flushing);
      if (ag.flush_health && ag.writes_flushed < wanted) {
        ag.writes_flushed = ag.writes_ended;
        ag.flush_health = ag.device->flush();
      }
      return ag.flush_health;
    });
  });
}

void AgSet::close(const Error& why) {
  if (open_) open_ = fail(why);
  const std::scoped_lock lock(scanning_);
  operation_ended_.wait([&] { return operations_ == 0; });
  ags_.clear();
}

}  // namespace sanfs::client
