#include "mds/space/ag_table.h"

#include "common/base/log.h"
#include "common/base/range_map.h"
#include "mds/space/free_space.h"

namespace sanfs::mds {
namespace {

constexpr size_t kRebuildStepExtents = 64;
constexpr std::string_view kLoading = "it is being loaded";

}  // namespace

// A beat that fails looks at the table, so all of them end first.
AgTable::~AgTable() {
  for (auto& [number, ag] : ags_) std::exchange(ag.heartbeats, {});
}

Status AgTable::load(FindUsed find_used) {
  const auto entries =
      TRY(transact(store_, [](Transaction& transaction) { return AgList(transaction).entries(); }));
  DeviceFinder finder(world_, store_.filesystem(), DeviceFinder::Role::kServer);
  std::map<AgNumber, Status> outcomes;
  for (const AgEntry& entry : entries) {
    Ag& ag = ags_[entry.number] = {.description = description_of(entry)};
    outcomes[entry.number] = find(ag, finder);
  }
  // At once, since after a crash each may have to be watched for a while.
  TRY(for_each_at_once(world_.loop, outcomes, [&](auto& outcome) -> Status {
    if (outcome.second) outcome.second = take(ags_.at(outcome.first));
    return !outcome.second && outcome.second.error().code == EBUSY ? outcome.second : Status();
  }));
  for (const AgEntry& entry : entries) {
    Status& outcome = outcomes.at(entry.number);
    if (entry.needs_rebuild != 0) store_.detach(entry.number);
    if (outcome) outcome = store_.attach(entry.number, *ags_.at(entry.number).device);
    if (!outcome) TRY(take_offline(entry.number, outcome.error()));
    if (!is_online(entry.number)) store_.detach(entry.number);  // A beat may have failed meanwhile.
  }
  store_.drop_unreplayed();  // It is of no AG in the list.
  store_.start_checkpoints([this](AgNumber ag, const Error& why) { return take_offline(ag, why); });
  TRY(store_.checkpoint());
  for (auto& [number, ag] : ags_) {
    if (!ag.online()) continue;
    if (const Status up = bring_online(ag, find_used); !up) TRY(take_offline(number, up.error()));
  }
  return {};
}

Status AgTable::find(Ag& ag, DeviceFinder& finder) {
  ag.device = TRY(finder.open(ag.description));
  for (size_t index = 0; index < ag.description.members.size(); ++index) {
    ag.description.members[index].path = ag.device->members()[index].device->name();
  }
  return {};
}

Status AgTable::take(Ag& ag) {
  const Label label{store_.filesystem(), ag.description.number};
  ag.heartbeats.resize(ag.device->members().size());
  return for_each_at_once(world_.loop, ag.heartbeats, [&](auto& heartbeat) -> Status {
    BlockDevice& member = *ag.device->members()[&heartbeat - ag.heartbeats.data()].device;
    heartbeat = TRY(Heartbeat::start(world_, member, label, owner_));
    heartbeat->on_beat([this, number = label.ag](const Status& beat) {
      // If even this fails the store has, which the server sees for itself.
      if (!beat && is_online(number)) std::ignore = take_offline(number, beat.error());
    });
    return {};
  });
}

Status AgTable::bring_online(Ag& ag, FindUsed find_used) {
  const AgNumber number = ag.description.number;
  const AgEntry entry = TRY(transact(store_, [&](Transaction& transaction) -> Result<AgEntry> {
    TRY(FreeList(transaction, number).state());
    return AgList(transaction).entry(number);
  }));
  if (entry.needs_rebuild != 0) {
    log::info("building the free-space trees of AG {}", raw(number));
    TRY(rebuild(ag, TRY(find_used(number))));
  }
  return record_beats(ag, &Heartbeat::beat);
}

// The mark in the AG list goes last, so a crash in between starts it all again.
Status AgTable::rebuild(const Ag& ag, std::vector<AgExtent> used) {
  const AgNumber number = ag.description.number;
  RangeMap<BlockAddress> unused;
  for (const auto& area : data_areas(ag.description)) unused.assign(area);
  for (const AgExtent& extent : std::exchange(used, {})) unused.erase(extent.blocks());
  const auto pieces = unused.extract();

  TRY(transact(store_, [&](Transaction& step) { return FreeSpace(step, number).format(); }));
  // Nodes come from what has been released so far, which is never a block in use.
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    TRY(transact(store_, [&](Transaction& step) -> Status {
      for (size_t count = 0; count < kRebuildStepExtents && piece != pieces.end(); ++count) {
        TRY(FreeSpace(step, number).release((piece++)->range));
      }
      return {};
    }));
  }
  return transact(store_, [&](Transaction& step) -> Status {
    TRY(AgList(step).edit(number))->needs_rebuild = 0;
    return AgList(step).set_free_blocks(number, TRY(FreeSpace(step, number).free_blocks()));
  });
}

// From now on, a copy of a member that was made before this beat is not taken for it.
Status AgTable::record_beats(Ag& ag, Result<uint64_t> (Heartbeat::*beat)()) {
  std::vector<uint64_t> counts;
  counts.reserve(ag.heartbeats.size());
  for (const auto& heartbeat : ag.heartbeats) counts.push_back(TRY((*heartbeat.*beat)()));
  TRY(ag.device->flush());
  return transact(store_, [&](Transaction& transaction) -> Status {
    AgEntry& entry = *TRY(AgList(transaction).edit(ag.description.number));
    for (size_t index = 0; index < counts.size(); ++index)
      entry.members[index].beat = counts[index];
    return {};
  });
}

Status AgTable::take_offline(AgNumber number, const Error& why) {
  log::error("AG {} is offline: {}", raw(number), why.text());
  Transaction transaction = TRY(store_.begin(Store::Urgency::kUrgent));
  TRY(AgList(transaction).edit(number))->needs_rebuild = 1;
  TRY(transaction.commit());
  ags_.at(number).problem = why.text();
  store_.detach(number);
  return {};
}

Result<AgNumber> AgTable::reserve_number() {
  for (uint32_t slot = 0; slot < kMostAgs; ++slot) {
    const AgNumber number{slot};
    if (!ags_.contains(number) && reserved_numbers_.insert(number).second) return number;
  }
  return fail(ENOSPC, "the filesystem has {} AGs, which is the most that it can have", kMostAgs);
}

Status AgTable::add(const AgDescription& description) {
  Ag found{.description = description, .problem = std::string(kLoading)};
  DeviceFinder finder(world_, store_.filesystem(), DeviceFinder::Role::kServer);
  TRY(find(found, finder));
  TRY(take(found));
  TRY(transact(store_, [&](Transaction& step) { return AgList(step).add(found.description); }));
  Ag& ag = ags_[description.number] = std::move(found);
  TRY(store_.attach(description.number, *ag.device));
  const Status up = bring_online(ag, [](AgNumber) { return std::vector<AgExtent>(); });
  if (!up) TRY(take_offline(description.number, up.error()));
  TRY(up);
  if (ag.problem == kLoading) ag.problem.clear();
  return store_.sync();
}

Status AgTable::stop() {
  for (auto& [number, ag] : ags_) {
    if (!ag.online()) continue;
    const Status stopped = record_beats(ag, &Heartbeat::stop);
    if (!stopped) TRY(take_offline(number, stopped.error()));
  }
  return {};
}

bool AgTable::is_online(AgNumber number) const {
  const auto ag = ags_.find(number);
  return ag != ags_.end() && ag->second.online();
}

std::vector<AgNumber> AgTable::online() const {
  std::vector<AgNumber> numbers;
  for (const auto& [number, ag] : ags_) {
    if (ag.online()) numbers.push_back(number);
  }
  return numbers;
}

std::vector<const BlockDevice*> AgTable::devices() const {
  std::vector<const BlockDevice*> found;
  for (const auto& [number, ag] : ags_) {
    if (ag.device) found.push_back(ag.device.get());
  }
  return found;
}

Result<AgDescription> AgTable::describe_for_client(AgNumber number) {
  const Ag& ag = ags_.at(number);
  AgDescription description = ag.description;
  for (size_t index = 0; index < description.members.size(); ++index) {
    description.members[index].beat = TRY(ag.heartbeats[index]->beat());
    description.members[index].is_reserved = ag.heartbeats[index]->has_reserved();
  }
  return description;
}

Reservations* AgTable::reservations(AgNumber number, size_t member) const {
  const auto found = ags_.find(number);
  if (found == ags_.end() || member >= found->second.heartbeats.size()) return nullptr;
  const auto& heartbeat = found->second.heartbeats[member];
  if (!heartbeat || !heartbeat->has_reserved()) return nullptr;
  return found->second.device->members()[member].device->reservations();
}

}  // namespace sanfs::mds
