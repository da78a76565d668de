#include "srp-target/control.h"

namespace sanfs::target {
namespace {

void sample_tiers(Tiers& tiers, Samples::Labels labels, Samples& samples) {
  const TierCounts& counts = tiers.counts();
  samples.gauge("dirty_bytes", "What the flash has and the disks do not.",
                tiers.write_cache().dirty().total_length() * kBlockBytes, labels);
  samples.gauge("flash_healthy", "0 if the volume's flash has failed.",
                tiers.flash_health() ? 1 : 0, labels);
  for (const auto& [tier, blocks] : {std::pair("memory", counts.memory_hits),
                                     {"read_cache", counts.read_cache_hits},
                                     {"write_cache", counts.write_cache_hits},
                                     {"disks", counts.disk_reads}}) {
    labels["tier"] = tier;
    samples.counter("tier_read_bytes", "Reads, by the tier that served them.", blocks * kBlockBytes,
                    labels);
  }
}

void sample_unit(Unit& unit, Samples& samples) {
  const std::string name = unit.volume().record().name();
  const Samples::Labels labels{{"volume", name}};
  samples.gauge("volume_size_bytes", "The size of a volume.",
                unit.space().block_count() * kBlockBytes, labels);
  samples.gauge("volume_healthy", "0 if the volume cannot be used.", unit.space().health() ? 1 : 0,
                labels);
  for (const auto& [transport, bytes] :
       {std::pair("tcp", unit.bytes_moved[0]), {"rdma", unit.bytes_moved[1]}})
    samples.counter("moved_bytes", "What was read and written.", bytes,
                    {{"volume", name}, {"transport", transport}});
  for (const auto& [command, latencies] :
       {std::pair("read", &unit.reads), {"write", &unit.writes}, {"other", &unit.other_commands}})
    samples.histogram("command", "SCSI commands, by how long they took.", *latencies,
                      {{"volume", name}, {"command", command}});
  if (!unit.volume().record().has_tiers()) return;
  std::ignore = unit.stack().with_tiers([&](Tiers& tiers) -> Status {
    sample_tiers(tiers, labels, samples);
    return {};
  });
}

}  // namespace

void Control::sample_metrics(Samples& samples) const {
  uint64_t free_blocks = 0;
  uint64_t failed_disks = 0;
  for (const Disk& disk : pool_.disks()) {
    free_blocks += disk.free.total_length();
    failed_disks += disk.health() ? 0 : 1;
  }
  samples.gauge("free_bytes", "The room for more volumes.", free_blocks * kBlockBytes);
  samples.gauge("failed_disks", "Disks that are missing or have failed.", failed_disks);
  samples.gauge("initiators", "Those that are logged in.", units_.nexuses.size());
  // A copy, since the tiers may make it wait.
  for (const auto& [identity, unit] : std::map(units_.all())) sample_unit(*unit, samples);
}

}  // namespace sanfs::target
