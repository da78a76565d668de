#include "mds/space/ag_table.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/log.h"
#include "common/base/range_map.h"
#include "mds/space/free_space.h"

namespace sanfs::mds {
namespace {

constexpr size_t kRebuildStepExtents = 64;
constexpr std::string_view kLoading = "it is being loaded";
constexpr Duration kSilenceInterval = 1s;
constexpr size_t kMostSilentLooks = 30;
constexpr Duration kWitnessPatience = 2s;

}  // namespace

AgTable::AgTable(World& world, Store& store, Owner owner)
    : world_(world),
      store_(store),
      context_{world, store, std::move(owner),
               [this] {
                 if (on_change) on_change();
               },
               // If even this fails the store has, which the server sees for itself.
               [this](AgNumber number, const Error& why) {
                 if (is_online(number)) std::ignore = take_offline(number, why);
               }},
      witnessing_(world.loop),
      watch_(world.loop, [this] { look_for_silence(); }) {}

// A beat that fails looks at the table, so all of them end first.
AgTable::~AgTable() {
  watch_.stop();
  for (ServedAg& ag : ever_served_) ag.pulses().end();
}

Status AgTable::load(FindUsed find_used) {
  const auto entries =
      TRY(transact(store_, [](Transaction& transaction) { return AgList(transaction).entries(); }));
  DeviceFinder finder(world_, store_.filesystem(), DeviceFinder::Role::kServer);
  std::map<AgNumber, Status> outcomes;
  for (const AgEntry& entry : entries) {
    ServedAg* ag = ags_[entry.number] = &ever_served_.emplace_back(context_, description_of(entry));
    outcomes[entry.number] = ag->find(finder);
  }
  // At once, since after a crash each may have to be watched for a while.
  TRY(for_each_at_once(world_.loop, outcomes, [&](auto& outcome) -> Status {
    if (outcome.second) outcome.second = ags_.at(outcome.first)->take();
    return !outcome.second && outcome.second.error().code == EBUSY ? outcome.second : Status();
  }));
  for (const AgEntry& entry : entries) {
    Status& outcome = outcomes.at(entry.number);
    if (entry.needs_rebuild != 0) store_.detach(entry.number);
    if (outcome) outcome = store_.attach(entry.number, ags_.at(entry.number)->device());
    if (!outcome) TRY(take_offline(entry.number, outcome.error()));
    if (!is_online(entry.number)) store_.detach(entry.number);  // A beat may have failed meanwhile.
  }
  store_.drop_unreplayed();  // It is of no AG in the list.
  store_.start_checkpoints(std::bind_front(&AgTable::on_store_failure, this));
  TRY(store_.checkpoint());
  TRY(for_each_at_once(world_.loop, ags_, [&](const auto& entry) -> Status {
    const Status up = entry.second->is_online() ? bring_online(*entry.second, find_used) : Status();
    return up ? up : take_offline(entry.first, up.error());
  }));
  watch_.schedule(kSilenceInterval);
  return {};
}

Status AgTable::bring_online(ServedAg& ag, FindUsed find_used) {
  const bool needs_rebuild = TRY(transact(store_, [&](Transaction& transaction) -> Result<bool> {
    if (TRY(AgList(transaction).entry(ag.number())).needs_rebuild != 0) return true;
    TRY(FreeList(transaction, ag.number()).state());
    return false;
  }));
  if (needs_rebuild) {
    log::info("building the free-space trees of AG {}", raw(ag.number()));
    TRY(rebuild(ag, TRY(find_used(ag.number()))));
  }
  return ag.record_beats(&Heartbeat::beat);
}

// The mark in the AG list goes last, so a crash in between starts it all again.
Status AgTable::rebuild(const ServedAg& ag, std::vector<AgExtent> used) {
  const AgNumber number = ag.number();
  const uint64_t row_blocks = ag.geometry().row_blocks();
  RangeMap<BlockAddress> unused;
  for (const auto& area : ag.geometry().data_areas()) unused.assign(area);
  for (const AgExtent& extent : std::exchange(used, {}))
    unused.erase(ag.geometry().owned_by(extent).blocks());
  const auto pieces = unused.extract();

  TRY(transact(store_, [&](Transaction& step) { return FreeSpace(step, number).format(); }));
  // Nodes come from what has been released so far, which is never a block in use.
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    TRY(transact(store_, [&](Transaction& step) -> Status {
      for (size_t count = 0; count < kRebuildStepExtents && piece != pieces.end(); ++count) {
        TRY(FreeSpace(step, number).release(ag.geometry().rows_of((piece++)->range)));
      }
      return {};
    }));
  }
  return transact(store_, [&](Transaction& step) -> Status {
    TRY(AgList(step).edit(number))->needs_rebuild = 0;
    return AgList(step).set_free_blocks(number,
                                        TRY(FreeSpace(step, number).free_rows()) * row_blocks);
  });
}

Status AgTable::on_store_failure(AgNumber number, const Error& why) {
  const auto ag = find(number);
  if (ag && (*ag)->mark_those_that_failed() && store_.forgive(number)) return {};
  return take_offline(number, why);
}

Status AgTable::take_offline(AgNumber number, const Error& why) {
  Transaction transaction = TRY(store_.begin(Store::Urgency::kUrgent));
  if (ags_.contains(number)) {
    ServedAg& ag = *ags_.at(number);
    TRY(AgList(transaction).edit(number))->needs_rebuild = 1;
    TRY(transaction.commit());
    if (ag.is_online() || ag.problem() == kLoading) {
      log::error("AG {} is offline: {}", raw(number), why.text());
      ag.set_problem(why.text());
    }
  }
  store_.detach(number);
  return {};
}

// Silence counts only while another AG answers, since otherwise the fault may be this host's.
void AgTable::look_for_silence() {
  const Instant since = std::exchange(looked_at_, world_.loop.now());
  const auto has_answered = [&](const auto& entry) {
    return entry.second->pulses().answered_at() >= since;
  };
  const bool counts = gives_up_on_silence && std::ranges::any_of(ags_, has_answered);
  for (const auto& entry : std::map(ags_)) {
    size_t& looks = silent_looks_[entry.first];
    looks = counts && entry.second->is_online() && !has_answered(entry) ? looks + 1 : 0;
    if (looks <= kMostSilentLooks) continue;
    const Error why{EIO, "its devices do not answer"};
    entry.second->abandon(why);  // First, since a transaction may be waiting for one.
    std::ignore = take_offline(entry.first, why);
  }
  watch_.schedule(kSilenceInterval);
}

Result<AgNumber> AgTable::reserve_number() {
  for (uint32_t slot = 0; slot < kMostAgs; ++slot) {
    const AgNumber number{slot};
    if (!ags_.contains(number) && reserved_numbers_.insert(number).second) return number;
  }
  return fail(ENOSPC, "the filesystem has {} AGs, which is the most that it can have", kMostAgs);
}

Status AgTable::add(const AgDescription& description) {
  TRY(check_joining(description.joining, description.members.size()));
  const AgNumber number = description.number;
  std::list<ServedAg> made;
  ServedAg& ag = made.emplace_back(context_, description);
  ag.set_problem(std::string(kLoading));
  DeviceFinder finder(world_, store_.filesystem(), DeviceFinder::Role::kServer);
  TRY(ag.find(finder));
  TRY(ag.take());
  if (!ag.member_problems().empty())
    return fail(ENODEV, "{}", ag.member_problems().begin()->second);
  TRY(transact(store_, [&](Transaction& step) { return AgList(step).add(ag.description()); }));
  ever_served_.splice(ever_served_.end(), made);
  ags_[number] = &ag;
  TRY(store_.attach(number, ag.device()));
  const Status up = bring_online(ag, [](AgNumber) { return std::vector<AgExtent>(); });
  if (!up) TRY(take_offline(number, up.error()));
  TRY(up);
  if (ag.problem() == kLoading) ag.set_problem("");
  return store_.sync();
}

// The checkpoint keeps a later AG of this number from being given what the journal has for this
// one.
Status AgTable::remove(AgNumber number) {
  ServedAg& ag = *TRY(find(number));
  reserved_numbers_.insert(number);
  const absl::Cleanup release = [&] { release_number(number); };
  TRY(transact(store_, [&](Transaction& step) -> Status {
    if (TRY(find(number))->takes_data()) return fail(EBUSY, "AG {} is in use again", raw(number));
    TRY(AgList(step).remove(number));
    ags_.erase(number);
    return {};
  }));
  store_.detach(number);
  TRY(store_.checkpoint());
  // What cannot be erased is still no part of the filesystem.
  std::ignore = ag.pulses().for_each([](size_t /*member*/, Pulses::Pulse& pulse) -> Status {
    pulse.heartbeat->on_beat(nullptr);
    TRY(pulse.heartbeat->stop());
    return erase_label(*pulse.device);
  });
  ag.abandon({ENODEV, "it has been removed"});
  return {};
}

void AgTable::witness(uint64_t generation) {
  const auto write = [generation](size_t /*member*/, Pulses::Pulse& pulse) -> Status {
    pulse.heartbeat->raise_generation(generation);
    TRY(pulse.heartbeat->beat());
    return pulse.device->flush();
  };
  for (const auto& [number, ag] : ags_)
    witnessing_.spawn([ag, write] { std::ignore = ag->pulses().for_each(write); });
  for (const Instant deadline = world_.loop.now() + kWitnessPatience;
       witnessing_.running() > 0 && world_.loop.now() < deadline;)
    world_.loop.sleep(1ms);
}

Status AgTable::stop() {
  watch_.stop();
  return for_each_at_once(world_.loop, ags_, [&](const auto& entry) -> Status {
    ServedAg& ag = *entry.second;
    const Status stopped = ag.is_online() ? ag.record_beats(&Heartbeat::stop) : Status();
    return stopped ? stopped : take_offline(entry.first, stopped.error());
  });
}

Result<ServedAg*> AgTable::find(AgNumber number) const {
  if (!ags_.contains(number)) return fail(ENOENT, "there is no AG {}", raw(number));
  return ags_.at(number);
}

bool AgTable::is_online(AgNumber number) const {
  const auto ag = ags_.find(number);
  return ag != ags_.end() && ag->second->is_online();
}

std::vector<AgNumber> AgTable::online() const {
  std::vector<AgNumber> numbers;
  for (const auto& [number, ag] : ags_) {
    if (ag->is_online()) numbers.push_back(number);
  }
  return numbers;
}

std::vector<AgNumber> AgTable::kept() const {
  std::vector<AgNumber> numbers;
  for (const auto& [number, ag] : ags_) {
    if (!ag->description().is_draining) numbers.push_back(number);
  }
  return numbers;
}

std::vector<const BlockDevice*> AgTable::devices() const {
  std::vector<const BlockDevice*> found;
  for (const auto& [number, ag] : ags_) {
    for (const DeviceSet::Member& member : ag->device().members()) {
      if (member.device) found.push_back(member.device.get());
    }
  }
  return found;
}

}  // namespace sanfs::mds
