// The commands by which an initiator learns what it has.

#include "srp-target/scsi/commands.h"

namespace sanfs::target {
namespace {

using srp::refuse;

constexpr Byte kNoUnitHere = 0x7f;

// Any port can reach any unit, so the name says nothing of either.
void add_identifiers(Answer& answer, const Unit& unit) {
  constexpr uint64_t kLocallyAssigned = uint64_t{3} << 60;
  answer.add(Byte{0x01}, Byte{0x03}, Short{8}, kLocallyAssigned | (unit.identity() >> 4));
}

Status add_page(Answer& answer, const Unit& unit, Byte page) {
  constexpr size_t kFixedPageBytes = 64;
  switch (page) {
    case 0x00:  // The pages.
      answer.add(Byte{0x00}, Byte{0x80}, Byte{0x83}, Byte{0xb0}, Byte{0xb1}, Byte{0xb2});
      return {};
    case 0x80:  // The serial number.
      answer.add_bytes(text_bytes(fmt::format("{:016x}", unit.identity())));
      return {};
    case 0x83:
      add_identifiers(answer, unit);
      return {};
    case 0xb0:  // Limits.
      answer
          .add(Short{0}, Short{1}, kLargestTransferBlocks, kLargestTransferBlocks, Word{0},
               kMostUnmapBlocks, kMostUnmapRanges, Word{1})
          .pad_to(kFixedPageBytes);
      return {};
    case 0xb1:  // Characteristics, of which none is known.
      answer.pad_to(kFixedPageBytes);
      return {};
    case 0xb2:  // Provisioning: it has UNMAP, and its space is set aside.
      answer.add(Byte{0}, Byte{0x80}, Byte{1}, Byte{0});
      return {};
    default:
      return refuse(Refusal::kBadField);
  }
}

void add_standard_data(Answer& answer, const Unit* unit) {
  constexpr Byte kSpc4 = 6;
  constexpr Byte kHierarchicalLuns = 0x12;
  constexpr Byte kQueues = 0x02;
  answer.add(unit != nullptr ? Byte{0} : kNoUnitHere, Byte{0}, kSpc4, kHierarchicalLuns, Byte{0},
             Short{0}, kQueues);
  const std::string_view name =
      unit != nullptr ? unit->volume().record().name() : std::string_view();
  answer.add_bytes(text_bytes(fmt::format("{:8}{:16.16}{:4}", "sanfs", name, "1"))).pad_to(58);
  // It follows SAM-5, SRP, SPC-4 and SBC-3.
  answer.add(Short{0x00a0}, Short{0x0940}, Short{0x0460}, Short{0x04c0})
      .pad_to(96)
      .set_length<Byte>(4, 5);
}

}  // namespace

Status inquiry(Task& task) {
  Answer answer;
  const Byte page = task.cdb[2];
  if (task.cdb[1] == 0) {
    if (page != 0) return refuse(Refusal::kBadField);
    add_standard_data(answer, task.unit.get());
  } else {
    if (!task.unit) return refuse(Refusal::kNoSuchUnit);
    TRY(add_page(answer.add(Byte{0}, page, Short{0}), *task.unit, page));
    answer.set_length<Short>(2, 4);
  }
  return task.answer(answer.bytes(), task.field<Short>(3));
}

// No value can be changed.
Status mode_sense(Task& task) {
  constexpr Byte kCachingPage = 0x08;
  constexpr Byte kControlPage = 0x0a;
  constexpr Byte kAllPages = 0x3f;
  constexpr Byte kHasFua = 0x10;
  const bool is_short = task.cdb[0] == raw(srp::Operation::kModeSense6);
  const Byte page = task.cdb[2] & kAllPages;
  const Byte view = task.cdb[2] >> 6;
  if (view == 3) return refuse(Refusal::kCannotSavePages);
  if (page != kCachingPage && page != kControlPage && page != kAllPages)
    return refuse(Refusal::kBadField);
  if (task.cdb[3] != 0 && task.cdb[3] != 0xff) return refuse(Refusal::kBadField);

  Answer answer;
  is_short ? answer.add(Short{0}, kHasFua, Byte{0})
           : answer.add(Short{0}, Byte{0}, kHasFua, Word{0});
  const auto add_mode_page = [&](Byte code, Byte length, Word flags) {
    const size_t end = answer.bytes().size() + 2 + length;
    if (page == code || page == kAllPages)
      answer.add(code, length, view == 1 ? 0 : flags).pad_to(end);
  };
  add_mode_page(kCachingPage, 18, 0x04'00'00'00);  // Writes are cached.
  add_mode_page(
      kControlPage, 10,
      0x00'10'00'40);  // Tasks run in any order; one that another initiator aborts has a status.
  is_short ? answer.set_length<Byte>(0, 1) : answer.set_length<Short>(0, 2);
  return task.answer(answer.bytes(), is_short ? task.cdb[4] : task.field<Short>(7));
}

Status report_luns(Task& task) {
  constexpr Byte kOnlyWellKnown = 1;
  if (task.cdb[2] > 2) return refuse(Refusal::kBadField);
  Answer answer;
  answer.add(uint64_t{0});
  for (const auto& [identity, unit] : task.units.all()) {
    if (task.cdb[2] != kOnlyWellKnown && unit->is_visible_to(task.nexus))
      answer.add(Units::lun_of(*unit, task.nexus));
  }
  for (auto& [identity, unheard] : task.nexus.attentions)
    std::erase(unheard, Refusal::kUnitsChanged);
  return task.answer(answer.set_length<Word>(0, 8).bytes(), task.field<Word>(6));
}

}  // namespace sanfs::target
