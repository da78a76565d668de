#include "srp-target/scsi/unit.h"

#include <algorithm>

namespace sanfs::target {

Status Unit::load() {
  for (const auto& [rest, text] : TRY(records_.read(volume_->key("reservations"))))
    reservations_ = TRY(Reservations::decode(text));
  return {};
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
  write_ended_.notify_all();
  return status;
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

Result<std::unique_ptr<Units>> Units::open(const Pool& pool, Records& records) {
  std::unique_ptr<Units> units(new Units(records));
  for (const auto& [name, volume] : pool.volumes()) TRY(units->add(volume));
  return units;
}

Status Units::add(std::shared_ptr<Volume> volume) {
  const auto unit = std::make_shared<Unit>(std::move(volume), records_);
  return units_.emplace(unit->identity(), unit).first->second->load();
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
