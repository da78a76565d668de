// The requests about tiers.

#include "common/base/log.h"
#include "srp-target/control.h"

namespace sanfs::target {

Result<wire::AttachTiers::Reply> Control::serve(const wire::AttachTiers& request) {
  const std::scoped_lock lock(changing_);
  stored::Volume::Tiers record;
  *record.mutable_flash() = record_of(request.flash());
  record.set_memory_bytes(request.memory_bytes());
  TRY(TRY(find(request.name()))->stack().attach(record));
  log::info("volume {} has {} in front of it", request.name(), request.flash().path());
  return wire::AttachTiers::Reply();
}

Result<wire::DetachTiers::Reply> Control::serve(const wire::DetachTiers& request) {
  const std::scoped_lock lock(changing_);
  TRY(TRY(find(request.name()))->stack().detach(request.force()));
  log::info("volume {} has no tiers now", request.name());
  return wire::DetachTiers::Reply();
}

Result<wire::GetTierStats::Reply> Control::serve(const wire::GetTierStats& request) {
  const auto unit = TRY(find(request.name()));
  wire::GetTierStats::Reply reply;
  TRY(unit->stack().with_tiers([&](Tiers& tiers) -> Status {
    if (request.writes_back() && !tiers.write_cache().dirty().empty()) TRY(tiers.write_back());
    const TierCounts& counts = tiers.counts();
    reply.set_memory_hits(counts.memory_hits);
    reply.set_read_cache_hits(counts.read_cache_hits);
    reply.set_write_cache_hits(counts.write_cache_hits);
    reply.set_disk_reads(counts.disk_reads);
    reply.set_promotions(counts.promotions);
    reply.set_writes(counts.writes);
    reply.set_written_back(counts.written_back);
    reply.set_dirty(tiers.write_cache().dirty().total_length());
    reply.set_accepted(tiers.write_cache().in_use().end.value);
    reply.set_retired(tiers.write_cache().in_use().begin.value);
    reply.set_disks(unit->volume().held_blocks());
    reply.set_read_cache(tiers.read_cache().capacity());
    reply.set_write_cache(tiers.write_cache().capacity());
    reply.set_memory_bytes(unit->volume().record().tiers().memory_bytes());
    if (!tiers.flash_health()) reply.set_problem(tiers.flash_health().error().text());
    return {};
  }));
  return reply;
}

}  // namespace sanfs::target
