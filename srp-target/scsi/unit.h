#pragma once

#include <list>

#include "common/base/latencies.h"
#include "srp-target/groups/share.h"
#include "srp-target/scsi/reservations.h"
#include "srp-target/scsi/task.h"
#include "srp-target/volumes/pool.h"

namespace sanfs::target {

// A volume as a SCSI disk.
//
// A write is checked against the grants and the reservation at the last moment, when its data has
// arrived. So whoever takes a right away need wait only for writes that are at the disk, and never
// for an initiator that has frozen.
class Unit {
 public:
  Unit(World& world, const UniqueId& pool, std::shared_ptr<Volume> volume, Records& records)
      : volume_(std::move(volume)), records_(records), stack_(world, pool, *volume_, records) {}
  Status load(World& world);

  [[nodiscard]] Volume& volume() const { return *volume_; }
  TierStack& stack() { return stack_; }
  // Null unless the volume is spread.
  [[nodiscard]] Share* share() const { return share_.get(); }
  // What commands read and write.
  Space& space() { return share_ ? static_cast<Space&>(*share_) : stack_; }
  [[nodiscard]] uint64_t identity() const { return volume_->record().identity(); }
  [[nodiscard]] bool is_visible_to(const Nexus& nexus) const;
  [[nodiscard]] const Reservations& reservations() const { return reservations_; }

  // Runs a step that changes the volume, if the task still may.
  Status write(Task& task, absl::FunctionRef<Status()> step);
  // Fails if one of the initiator's writes may have been lost since its last.
  Status flush(Nexus& nexus);

  // Durable when it returns, and those whom it shuts out have no write under way.
  Result<Reservations::News> change_reservations(const Task& task,
                                                 const Reservations::Request& request);
  // For a member that joins a spread volume, in the form in which they are stored.
  Status adopt_reservations(const std::string& encoded);
  Status while_reservations_are(const std::string& encoded, absl::FunctionRef<Status()> step);

  // Returns when none of them is writing.
  void abort(absl::FunctionRef<bool(const Task&)> which);

  std::list<Task*> tasks;
  std::array<uint64_t, 2> bytes_moved{};  // Over TCP, and by RDMA.
  Latencies reads;
  Latencies writes;
  Latencies other_commands;

 private:
  std::shared_ptr<Volume> volume_;
  Records& records_;
  TierStack stack_;
  std::unique_ptr<Share> share_;
  Reservations reservations_;
  Mutex changing_reservations_;
  Condition write_ended_;
};

// The units of a target, and the initiators that are logged in to it.
class Units {
 public:
  static Result<std::unique_ptr<Units>> open(World& world, const Pool& pool, Records& records);
  Status close();

  [[nodiscard]] const std::map<uint64_t, std::shared_ptr<Unit>>& all() const { return units_; }
  Status add(std::shared_ptr<Volume> volume);
  void remove(const Volume& volume) { units_.erase(volume.record().identity()); }

  // As SCSI writes it, for this initiator.
  [[nodiscard]] static uint64_t lun_of(const Unit& unit, const Nexus& nexus);
  [[nodiscard]] std::shared_ptr<Unit> find(const Nexus& nexus, uint64_t lun) const;

  // The next command that this initiator gives the unit is refused with the news.
  void tell(const NexusId& whom, const Unit& unit, Refusal news);
  void tell_all(const Unit& unit, Refusal news);

  std::map<NexusId, Nexus> nexuses;

 private:
  Units(World& world, const UniqueId& pool, Records& records)
      : world_(world), pool_(pool), records_(records) {}

  World& world_;
  UniqueId pool_;
  Records& records_;
  std::map<uint64_t, std::shared_ptr<Unit>> units_;
};

}  // namespace sanfs::target
