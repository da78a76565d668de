#include "mds/space/served_ag.h"

#include "common/ag/ag_views.h"
#include "common/base/log.h"
#include "mds/space/ag_list.h"
#include "mds/space/free_space.h"

namespace sanfs::mds {

ServedAg::ServedAg(Context& context, AgDescription description)
    : context_(context),
      description_(std::move(description)),
      geometry_(description_),
      device_(view_metadata(context.world.loop, description_,
                            std::vector<DeviceSet::Member>(description_.members.size()))),
      pulses_(
          context.world, {context.store.filesystem(), number()}, description_.members.size(),
          [this](size_t member, const Error& why) {
            if (!do_without(member, why)) context_.on_loss(number(), why);
          },
          [this](size_t member) { return can_lose(member); }) {
  if (!geometry_.is_protected()) return;
  // The mark takes a transaction, which a checkpoint cannot wait for where it writes.
  device_->on_failure([this](size_t member, const Error& why) -> Status {
    failed_writes_.emplace(member, why);
    return fail(why);
  });
}

Status ServedAg::find(DeviceFinder& finder) {
  const DeviceFinder::Found found = TRY(finder.find(description_));
  for (size_t member = 0; member < found.members.size(); ++member) {
    const auto& device = found.members[member].device;
    if (device) description_.members[member].path = device->name();
    device_->set_member(member, found.members[member]);
  }
  for (const auto& [member, why] : found.missing) {
    log::warning("AG {} goes on without member {}: {}", raw(number()), member, why.text());
    drop(member, why);
  }
  return {};
}

Status ServedAg::take() {
  const std::vector<DeviceSet::Member> members = device_->members();
  return for_each_at_once(
      context_.world.loop, members, [&](const DeviceSet::Member& own) -> Status {
        const size_t member = &own - members.data();
        Status taken = own.device ? pulses_.start(member, own.device, context_.owner) : Status();
        if (taken || taken.error().code == EBUSY || !can_lose(member)) return taken;
        drop(member, taken.error());
        return {};
      });
}

Status ServedAg::record_beats(Result<uint64_t> (Heartbeat::*beat)()) {
  TRY(pulses_.for_each([&](size_t member, Pulses::Pulse& pulse) -> Status {
    const auto count = (*pulse.heartbeat.*beat)();
    const Status flushed = count ? pulse.device->flush() : fail(count.error());
    if (!flushed) return do_without(member, flushed.error());
    description_.members[member].beat = *count;
    return {};
  }));
  const std::scoped_lock lock(changing_);
  return store_description(description_);
}

// Urgent, since a checkpoint may be waiting for it or for the lock.
Status ServedAg::store_description(AgDescription changed, std::optional<BookmarkRecord> rebuilt) {
  const auto store = [&](Transaction& transaction) -> Status {
    AgList list(transaction);
    if (rebuilt) TRY(list.edit(number()))->rebuilt = *rebuilt;
    return list.update(changed);
  };
  TRY(transact(context_.store, store, Store::Urgency::kUrgent));
  return context_.store.sync();
}

void ServedAg::set_problem(std::string problem) {
  description_.is_offline = !problem.empty();
  problem_ = std::move(problem);
  context_.on_change();
}

Status ServedAg::set_draining(bool is_draining) {
  const std::scoped_lock lock(changing_);
  AgDescription changed = description_;
  changed.is_draining = is_draining;
  TRY(store_description(changed));
  description_.is_draining = is_draining;
  context_.on_change();
  return {};
}

void ServedAg::drop(size_t member, const Error& why) {
  MemberDescription& own = description_.members[member];
  own.is_missing = own.state != MemberState::kStale;
  member_problems_[member] = why.text();
  device_->set_member(member, {nullptr, own.state});
  pulses_.stop(member);
  context_.on_change();
}

void ServedAg::abandon(const Error& why) {
  for (size_t member = 0; member < description_.members.size(); ++member) drop(member, why);
}

Result<AgDescription> ServedAg::describe_for_client() {
  AgDescription description = description_;
  TRY(pulses_.for_each([&](size_t member, Pulses::Pulse& pulse) -> Status {
    const auto count = pulse.heartbeat->beat();
    MemberDescription& own = description.members[member];
    if (count) own.beat = *count;
    own.is_missing = !count;
    own.is_reserved = pulse.heartbeat->has_reserved();
    return count || geometry_.is_protected() ? Status() : fail(count.error());
  }));
  return description;
}

std::shared_ptr<Reservations> ServedAg::reservations(size_t member) const {
  if (member >= pulses_.all().size()) return nullptr;
  const auto& pulse = pulses_.all()[member];
  if (!pulse || !pulse->heartbeat->has_reserved()) return nullptr;
  return {pulse->device, pulse->device->reservations()};
}

bool ServedAg::ignores(size_t member) const {
  return is_online() && member < description_.members.size() &&
         !description_.members[member].is_in_use();
}

bool ServedAg::can_lose(size_t member) const {
  const auto& members = description_.members;
  const size_t others = std::ranges::count_if(members, &MemberDescription::is_readable) -
                        (members[member].is_readable() ? 1 : 0);
  return others + geometry_.tolerance() >= members.size();
}

// A member that refuses this server, or has another's name on it, has not failed.
Status ServedAg::do_without(size_t member, const Error& why) {
  if (why.code == EBUSY || why.code == EBADE) return fail(why);
  if (mark_stale(member, description_.members[member].epoch, why)) return {};
  drop(member, why);
  return fail(why);
}

Status ServedAg::mark_stale(size_t member, uint32_t epoch, const Error& why) {
  const std::scoped_lock lock(changing_);
  if (member >= description_.members.size()) return fail(EINVAL);
  MemberDescription& own = description_.members[member];
  if (own.state == MemberState::kStale || own.epoch != epoch) return {};
  if (!can_lose(member))
    return fail(EIO, "AG {} cannot do without {}: {}", raw(number()), own.path, why.text());
  const Error reason =
      member_problems_.contains(member) ? Error{EIO, member_problems_[member]} : why;
  drop(member, reason);  // First, since a transaction may be waiting for it.
  AgDescription changed = description_;
  changed.members[member].state = MemberState::kStale;
  TRY(store_description(changed));
  own.state = MemberState::kStale;
  log::error("member {} of AG {} is stale: {}", member, raw(number()), reason.text());
  drop(member, reason);
  return {};
}

bool ServedAg::mark_those_that_failed() {
  const auto failed = std::exchange(failed_writes_, {});
  return !failed.empty() && std::ranges::all_of(failed, [&](const auto& failure) {
    return do_without(failure.first, failure.second).has_value();
  });
}

uint32_t ServedAg::latest_epoch() const {
  return std::ranges::max(description_.members, {}, &MemberDescription::epoch).epoch;
}

Result<uint32_t> ServedAg::begin_rebuild(size_t member,
                                         const std::optional<MemberDescription>& replacement) {
  const std::scoped_lock one_at_a_time(rebuilding_);
  if (!is_online()) return fail(EBUSY, "AG {} is offline, as {}", raw(number()), problem_);
  if (member >= description_.members.size())
    return fail(EINVAL, "AG {} has no member {}", raw(number()), member);
  const MemberDescription last = description_.members[member];
  if (!can_lose(member)) return fail(EBUSY, "AG {} cannot do without {}", raw(number()), last.path);
  if (!replacement && last.is_readable())
    return fail(EINVAL, "{} is sound; name a device to replace it with", last.path);
  if (!replacement && last.is_in_use()) return latest_epoch();

  MemberDescription next = replacement.value_or(last);
  next.blocks = description_.smallest_member_blocks();
  DeviceFinder finder(context_.world, context_.store.filesystem(), DeviceFinder::Role::kServer);
  const std::shared_ptr<BlockDevice> device = TRY(finder.open_member(number(), next));
  TRY(mark_stale(member, last.epoch, {EIO, "it is being replaced"}));
  TRY(pulses_.start_alone(member, device, context_.owner));

  const std::scoped_lock lock(changing_);
  AgDescription changed = description_;
  changed.members[member] = {.device = next.device,
                             .blocks = next.blocks,
                             .beat = next.beat,
                             .path = device->name(),
                             .state = MemberState::kRebuilding,
                             .epoch = latest_epoch() + 1};
  const Status stored = store_description(changed, BookmarkRecord());
  if (!stored) pulses_.stop(member);
  TRY(stored);
  description_.members[member] = changed.members[member];
  member_problems_.erase(member);
  failed_writes_.erase(member);
  device_->set_member(member, {device, MemberState::kRebuilding});
  log::info("member {} of AG {} is being rebuilt on {}", member, raw(number()), device->name());
  context_.on_change();
  return latest_epoch();
}

Status ServedAg::require_rebuild(size_t member, uint32_t epoch) const {
  if (!is_online()) return fail(EIO, "AG {} is offline, as {}", raw(number()), problem_);
  if (member >= description_.members.size() || epoch != latest_epoch())
    return fail(EBUSY, "a later rebuild of AG {} has taken over", raw(number()));
  const MemberDescription& own = description_.members[member];
  if (own.is_in_use()) return {};
  const auto problem = member_problems_.find(member);
  return fail(EIO, "{} has failed: {}", own.path,
              problem == member_problems_.end() ? "it is stale" : problem->second);
}

Status ServedAg::note_rebuilt(size_t member, uint32_t epoch, std::optional<BookmarkRecord> until) {
  const std::scoped_lock one_at_a_time(rebuilding_);
  TRY(require_rebuild(member, epoch));
  if (!until) {
    TRY(transact(context_.store,
                 [&](Transaction& step) { return FreeSpace(step, number()).rewrite(); }));
    TRY(context_.store.checkpoint());
    TRY(record_beats(&Heartbeat::beat));
  }
  const std::scoped_lock lock(changing_);
  TRY(require_rebuild(member, epoch));
  AgDescription changed = description_;
  for (MemberDescription& own : changed.members) {
    if (!until && own.is_in_use()) own.state = MemberState::kSound;
  }
  TRY(store_description(changed, until.value_or(BookmarkRecord())));
  for (size_t index = 0; index < changed.members.size(); ++index) {
    description_.members[index].state = changed.members[index].state;
    device_->set_member(index, {device_->members()[index].device, changed.members[index].state});
  }
  if (!until) context_.on_change();
  return {};
}

}  // namespace sanfs::mds
