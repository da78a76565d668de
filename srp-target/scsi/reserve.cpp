// PERSISTENT RESERVE IN and OUT.

#include "srp-target/scsi/commands.h"

namespace sanfs::target {
namespace {

enum class Report : uint8_t { kKeys, kReservation, kCapabilities, kFullStatus };

void add_full_status(Answer& answer, const Reservations& reservations) {
  constexpr Byte kSrp = 4;
  constexpr Word kTransportIdBytes = 24;
  for (const auto& [nexus, key] : reservations.keys()) {
    const bool holds = reservations.is_holder(nexus);
    answer.add(key, Word{0}, Byte{holds}, holds ? reservations.type() : srp::ReservationType::kNone,
               Word{0}, Short{1}, kTransportIdBytes);
    answer.add(kSrp, Byte{0}, Short{0}, Word{0}).add_bytes(packed_bytes(nexus.initiator));
  }
}

}  // namespace

Status reserve_in(Task& task) {
  const Reservations& reservations = task.unit->reservations();
  const Report report{task.cdb[1]};
  Answer answer;
  if (report == Report::kCapabilities) {
    // All six types, and everything outlasts a loss of power.
    answer.add(Short{8}, Byte{0x01}, Byte{0x81}, Short{0xea01}, Short{0});
    return task.answer(answer.bytes(), task.field<Short>(7));
  }
  answer.add(reservations.generation(), Word{0});
  if (report == Report::kKeys) {
    for (const auto& [nexus, key] : reservations.keys()) answer.add(key);
  } else if (report == Report::kFullStatus) {
    add_full_status(answer, reservations);
  } else if (reservations.type() != srp::ReservationType::kNone) {
    answer.add(reservations.holders_key(), Word{0}, Byte{0}, reservations.type(), Short{0});
  }
  return task.answer(answer.set_length<Word>(4, 8).bytes(), task.field<Short>(7));
}

Status reserve_out(Task& task) {
  srp::ReserveParameters parameters;
  if (task.field<Word>(5) != sizeof(parameters)) return srp::refuse(Refusal::kBadListLength);
  TRY(task.data.fetch(packed_room(parameters)));
  if ((parameters.flags & ~srp::ReserveParameters::kOutlastsPowerLoss) != 0)
    return srp::refuse(Refusal::kBadParameter);
  const Reservations::Request request{srp::ReserveAction{task.cdb[1]},
                                      srp::ReservationType{task.cdb[2]}, parameters.key,
                                      parameters.other_key};
  for (const auto& [whom, news] : TRY(task.unit->change_reservations(task, request)))
    task.units.tell(whom, *task.unit, news);
  return {};
}

}  // namespace sanfs::target
