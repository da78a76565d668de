#include "srp-target/scsi/unit.h"

#include <algorithm>

namespace sanfs::target {

Status Unit::load(World& world) {
  for (const auto& [rest, text] : TRY(records_.read(volume_->key("reservations"))))
    reservations_ = TRY(Reservations::decode(text));
  if (const std::string& stored = volume_->record().spread(); !stored.empty()) {
    wire::Spread spread;
    if (!spread.ParseFromString(stored) || !srp::Placement::check(spread))
      return fail(EIO, "a volume's record is damaged");
    share_ = std::make_unique<Share>(world, *volume_, stack_, spread);
  }
  return stack_.load();
}

Status Unit::adopt_reservations(const std::string& encoded) {
  const std::scoped_lock lock(changing_reservations_);
  Reservations adopted = TRY(Reservations::decode(encoded));
  TRY(records_.write({{volume_->key("reservations"), encoded}}));
  reservations_ = std::move(adopted);
  return {};
}

Status Unit::while_reservations_are(const std::string& encoded, absl::FunctionRef<Status()> step) {
  const std::scoped_lock lock(changing_reservations_);
  return reservations_.encode() == encoded ? step()
                                           : fail(EAGAIN, "the reservations keep changing");
}

bool Unit::is_visible_to(const Nexus& nexus) const {
  if (nexus.id.has_key != 0) return nexus.volume == identity();
  return std::ranges::contains(volume_->record().grants(), nexus.id.initiator.guid.get());
}

Status Unit::write(Task& task, absl::FunctionRef<Status()> step) {
  if (task.is_aborted) return srp::refuse(Refusal::kAborted);
  if (!reservations_.allows(task.nexus.id, true)) return srp::refuse(Refusal::kConflict);
  task.is_writing = true;
  Status status = step();
  task.is_writing = false;
  task.nexus.unflushed_since.try_emplace(identity(), volume_->loss_count());
  write_ended_.notify_all();
  return status;
}

Status Unit::flush(Nexus& nexus) {
  const auto since = nexus.unflushed_since.extract(identity());
  TRY(space().flush());
  if (!since || since.mapped() == volume_->loss_count()) return {};
  return fail(EIO, "writes were lost with its flash");
}

void Unit::abort(absl::FunctionRef<bool(const Task&)> which) {
  for (Task* task : tasks) task->is_aborted |= which(*task);
  write_ended_.wait([&] {
    return std::ranges::none_of(
        tasks, [](const Task* task) { return task->is_aborted && task->is_writing; });
  });
}

Result<Reservations::News> Unit::change_reservations(const Task& task,
                                                     const Reservations::Request& request) {
  const std::scoped_lock lock(changing_reservations_);
  if (task.is_aborted) return srp::refuse(Refusal::kAborted);
  Reservations changed = reservations_;
  auto news = TRY(changed.apply(task.nexus.id, request));
  if (const std::string text = changed.encode(); text != reservations_.encode()) {
    TRY(records_.write({{volume_->key("reservations"), text}}));
  }
  reservations_ = std::move(changed);
  const bool aborts = request.action == srp::ReserveAction::kPreemptAndAbort;
  abort([&](const Task& other) {
    if (other.is_writing && !reservations_.allows(other.nexus.id, true)) return true;
    return aborts &&
           std::ranges::contains(news, std::pair(other.nexus.id, Refusal::kRegistrationPreempted));
  });
  return news;
}

Result<std::unique_ptr<Units>> Units::open(World& world, const Pool& pool, Records& records) {
  std::unique_ptr<Units> units(new Units(world, pool.id(), records));
  for (const auto& [name, volume] : pool.volumes()) TRY(units->add(volume));
  return units;
}

Status Units::add(std::shared_ptr<Volume> volume) {
  const auto unit = std::make_shared<Unit>(world_, pool_, std::move(volume), records_);
  TRY(unit->load(world_));
  units_.emplace(unit->identity(), unit);
  return {};
}

Status Units::close() {
  return for_each_at_once(world_.loop, units_,
                          [](const auto& entry) { return entry.second->stack().close(); });
}

uint64_t Units::lun_of(const Unit& unit, const Nexus& nexus) {
  constexpr uint64_t kFlatAddress = 0x4000;
  const uint64_t number = nexus.id.has_key != 0 ? 0 : unit.volume().record().lun();
  return (number > 0xff ? kFlatAddress | number : number) << 48;
}

std::shared_ptr<Unit> Units::find(const Nexus& nexus, uint64_t lun) const {
  const auto is_it = [&](const auto& entry) { return lun_of(*entry.second, nexus) == lun; };
  const auto found =
      nexus.id.has_key != 0 ? units_.find(nexus.volume) : std::ranges::find_if(units_, is_it);
  return found != units_.end() && is_it(*found) && found->second->is_visible_to(nexus)
             ? found->second
             : nullptr;
}

void Units::tell(const NexusId& whom, const Unit& unit, Refusal news) {
  const auto nexus = nexuses.find(whom);
  if (nexus == nexuses.end() || !unit.is_visible_to(nexus->second)) return;
  std::deque<Refusal>& unheard = nexus->second.attentions[unit.identity()];
  if (!std::ranges::contains(unheard, news)) unheard.push_back(news);
}

void Units::tell_all(const Unit& unit, Refusal news) {
  for (const auto& [id, nexus] : nexuses) tell(id, unit, news);
}

}  // namespace sanfs::target
