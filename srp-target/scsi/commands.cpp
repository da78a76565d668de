#include "srp-target/scsi/commands.h"

#include "common/base/log.h"

namespace sanfs::target {
namespace {

using enum srp::Operation;
using srp::refuse;

// Each includes those before it.
enum class Needs : uint8_t {
  kNothing,
  kUnit,  // With no news for this initiator.
  kDisks,
  kReading,  // The reservation's leave.
  kWriting,
};

struct Command {
  srp::Operation operation;
  std::optional<uint8_t> action;
  Needs needs;
  Status (*run)(Task&);
  // A bit for each of the CDB's that may be set, after its first byte.
  std::vector<uint8_t> usage;
};

const std::vector<Command>& all_commands();

std::optional<Refusal> take_attention(const Task& task) {
  const auto unheard = task.nexus.attentions.find(task.unit->identity());
  if (unheard == task.nexus.attentions.end() || unheard->second.empty()) return std::nullopt;
  const Refusal news = unheard->second.front();
  unheard->second.pop_front();
  return news;
}

Status test_unit_ready(Task& /*task*/) { return {}; }

Status request_sense(Task& task) {
  const Refusal news = task.unit ? take_attention(task).value_or(Refusal()) : Refusal::kNoSuchUnit;
  return task.answer(packed_bytes(srp::Sense::of(news)), task.cdb[4]);
}

Status report_operations(Task& task) {
  const bool has_timeouts = (task.cdb[2] & 0x80) != 0;
  const uint8_t option = task.cdb[2] & 0x07;
  Answer answer;
  const auto add_timeouts = [&] {
    if (has_timeouts) answer.add(Short{10}, Short{0}, Word{0}, Word{0});
  };
  if (option == 0) {
    answer.add(Word{0});
    for (const Command& it : all_commands()) {
      answer.add(it.operation, Byte{0}, Short{it.action.value_or(0)}, Byte{0},
                 Byte((has_timeouts ? 2 : 0) | (it.action ? 1 : 0)), Short(1 + it.usage.size()));
      add_timeouts();
    }
    return task.answer(answer.set_length<Word>(0, 4).bytes(), task.field<Word>(6));
  }
  if (option > 3) return refuse(Refusal::kBadField);
  for (const Command& it : all_commands()) {
    if (raw(it.operation) != task.cdb[3]) continue;
    if (option == (it.action ? 1 : 2)) return refuse(Refusal::kBadField);
    if (it.action && it.action != task.field<Short>(4)) continue;
    answer.add(Byte{0}, Byte(has_timeouts ? 0x83 : 0x03), Short(1 + it.usage.size()), it.operation);
    answer.add_bytes(std::as_bytes(std::span(it.usage)));
    add_timeouts();
    return task.answer(answer.bytes(), task.field<Word>(6));
  }
  return task.answer(answer.add(Short{1}, Short{0}).bytes(), task.field<Word>(6));
}

std::vector<Command> list_commands() {
  using enum Needs;
  static constexpr uint8_t kAll = 0xff;
  constexpr uint8_t kGroup = 0x1f;
  constexpr uint8_t kCaching = 0x18;  // DPO and FUA.
  const auto blocks = [](uint8_t flags, size_t field_bytes) {
    std::vector<uint8_t> usage(field_bytes + 3, kAll);
    usage.front() = flags;
    usage.at(field_bytes == 6 ? 5 : field_bytes + 1) = kGroup;
    usage.back() = 0;
    return usage;
  };
  std::vector<Command> commands{
      {kTestUnitReady, {}, kDisks, test_unit_ready, {0, 0, 0, 0, 0}},
      {kRequestSense, {}, kNothing, request_sense, {0, 0, 0, kAll, 0}},
      {kInquiry, {}, kNothing, inquiry, {0x01, kAll, kAll, kAll, 0}},
      {kReportLuns, {}, kNothing, report_luns, {0, kAll, 0, 0, 0, kAll, kAll, kAll, kAll, 0, 0}},
      {kMaintenanceIn,
       0x0c,
       kUnit,
       report_operations,
       {0x0c, 0x87, kAll, kAll, kAll, kAll, kAll, kAll, kAll, 0, 0}},
      {kModeSense6, {}, kReading, mode_sense, {0x08, kAll, kAll, kAll, 0}},
      {kModeSense10, {}, kReading, mode_sense, {0x18, kAll, kAll, 0, 0, 0, kAll, kAll, 0}},
      {kReadCapacity10, {}, kUnit, read_capacity, {0, 0, 0, 0, 0, 0, 0, 0, 0}},
      {kServiceIn16,
       srp::kReadCapacity16,
       kUnit,
       read_capacity,
       {srp::kReadCapacity16, 0, 0, 0, 0, 0, 0, 0, 0, kAll, kAll, kAll, kAll, 0, 0}},
      {kRead6, {}, kReading, read_blocks, {0x1f, kAll, kAll, kAll, 0}},
      {kRead10, {}, kReading, read_blocks, blocks(kCaching, 6)},
      {kRead12, {}, kReading, read_blocks, blocks(kCaching, 8)},
      {kRead16, {}, kReading, read_blocks, blocks(kCaching, 12)},
      {kWrite6, {}, kWriting, write_blocks, {0x1f, kAll, kAll, kAll, 0}},
      {kWrite10, {}, kWriting, write_blocks, blocks(kCaching, 6)},
      {kWrite12, {}, kWriting, write_blocks, blocks(kCaching, 8)},
      {kWrite16, {}, kWriting, write_blocks, blocks(kCaching, 12)},
      {kSynchronizeCache10, {}, kWriting, synchronize_cache, blocks(0x06, 6)},
      {kSynchronizeCache16, {}, kWriting, synchronize_cache, blocks(0x06, 12)},
      {kUnmap, {}, kWriting, unmap, {0, 0, 0, 0, 0, kGroup, kAll, kAll, 0}},
  };
  for (uint8_t action = 0; action <= 3; ++action) {
    commands.push_back(
        {kReserveIn, action, kUnit, reserve_in, {action, 0, 0, 0, 0, 0, kAll, kAll, 0}});
  }
  for (uint8_t action = 0; action <= raw(srp::ReserveAction::kRegisterAnyway); ++action) {
    commands.push_back(
        {kReserveOut, action, kUnit, reserve_out, {action, kAll, 0, 0, kAll, kAll, kAll, kAll, 0}});
  }
  return commands;
}

const std::vector<Command>& all_commands() {
  static const std::vector<Command> commands = list_commands();
  return commands;
}

Result<const Command*> recognise(const srp::Cdb& cdb) {
  Refusal otherwise = Refusal::kBadOperation;
  for (const Command& command : all_commands()) {
    if (raw(command.operation) != cdb[0]) continue;
    otherwise = Refusal::kBadField;
    if (command.action && command.action != (cdb[1] & 0x1f)) continue;
    const auto is_allowed = [](uint8_t usage, uint8_t given) { return (given & ~usage) == 0; };
    if (std::equal(command.usage.begin(), command.usage.end(), cdb.begin() + 1, is_allowed))
      return &command;
  }
  return refuse(otherwise);
}

Status admit(const Task& task, Needs needs) {
  if (task.is_aborted) return refuse(Refusal::kAborted);
  if (needs == Needs::kNothing) return {};
  if (!task.unit) return refuse(Refusal::kNoSuchUnit);
  if (const auto news = take_attention(task)) return refuse(*news);
  if (needs >= Needs::kDisks && !task.unit->space().health()) return refuse(Refusal::kNotReady);
  if (needs >= Needs::kReading &&
      !task.unit->reservations().allows(task.nexus.id, needs == Needs::kWriting))
    return refuse(Refusal::kConflict);
  return {};
}

}  // namespace

Status execute(Task& task) {
  task.unit = task.units.find(task.nexus, task.lun);
  const Command& command = *TRY(recognise(task.cdb));
  TRY(admit(task, command.needs));
  if (!task.unit) return command.run(task);
  const auto place = task.unit->tasks.insert(task.unit->tasks.end(), &task);
  Status status = command.run(task);
  task.unit->tasks.erase(place);
  if (status || srp::refusal_in(status.error())) return status;
  log::error("volume {}: {}", task.unit->volume().record().name(), status.error().text());
  if (status.error().code == ENOSPC) return refuse(Refusal::kNoSpace);
  if (command.needs == Needs::kReading) return refuse(Refusal::kReadError);
  return refuse(command.needs == Needs::kWriting ? Refusal::kWriteError : Refusal::kTargetFailure);
}

}  // namespace sanfs::target
