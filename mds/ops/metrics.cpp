#include "mds/ops/metrics.h"

#include "common/protocol/convert.h"
#include "mds/tree/directory_tree.h"

namespace sanfs::mds {
namespace {

using ClientStatus = wire::GetStatus::ClientStatus;

void sample_requests(const Services& services, Samples& samples) {
  const auto sample = [&](const char* name, MessageKind kind) {
    const auto found = services.figures.latencies.find(kind);
    if (found != services.figures.latencies.end())
      samples.histogram("request", "Requests, by how long they took.", found->second,
                        {{"request", name}});
  };
#define SANFS_SAMPLE(Name, number) sample(#Name, MessageKind::k##Name);
  SANFS_REQUESTS(SANFS_SAMPLE)
#undef SANFS_SAMPLE
  samples.histogram("lease_wait", "Waits for the leases of other clients.",
                    services.leases.wait_times());
  samples.counter("recalls", "Leases that were recalled.", services.leases.count_recalls());
  samples.gauge("leases", "Leases that clients hold.", services.leases.count_leases());
  samples.gauge("pool_masters", "Blocks of the memory pool whose place is known.",
                services.masters.size());
}

void sample_store(const Store& store, Samples& samples) {
  const uint64_t journal_bytes = store.geometry().journal_blocks * kBlockBytes;
  samples.counter("cache_hits", "Metadata blocks that were found in memory.", store.cache_hits);
  samples.counter("cache_misses", "Metadata blocks that were read.", store.cache_misses);
  samples.counter("journal_written_bytes", "What has been written to the journal, ever.",
                  store.journal().durable().position * kBlockBytes);
  samples.gauge("journal_size_bytes", "The size of the journal.", journal_bytes);
  samples.gauge(
      "journal_used_bytes", "What no checkpoint has covered yet.",
      static_cast<uint64_t>(store.journal().usage() * static_cast<double>(journal_bytes)));
}

void sample_devices(const wire::GetStatus::AgStatus& status, const std::string& name,
                    Samples& samples) {
  const AgDescription ag = from_wire(status.ag());
  const Samples::Labels labels{{"ag", name}};
  samples.gauge("size_bytes", "The room on an AG, or on the metadata device.",
                status.total_blocks() * kBlockBytes, labels);
  samples.gauge("free_bytes", "What is free of that.", status.free_blocks() * kBlockBytes, labels);
  samples.gauge("online", "0 if the AG cannot be used.", ag.is_offline ? 0 : 1, labels);
  samples.gauge("unsound_members", "Devices that are missing, stale or being rebuilt.",
                std::ranges::count_if(ag.members, std::not_fn(&MemberDescription::is_readable)),
                labels);
}

Status sample_status(Services& services, Samples& samples) {
  const auto status = TRY(describe_status(services));
  sample_devices(status.metadata(), "meta", samples);
  for (const auto& ag : status.ags()) sample_devices(ag, std::to_string(ag.ag().number()), samples);
  for (const auto& [state, name] : {std::pair(ClientStatus::CONNECTED, "connected"),
                                    {ClientStatus::AWAITED, "awaited"},
                                    {ClientStatus::EVICTED, "evicted"}}) {
    samples.gauge("clients", "An evicted one has not been fenced yet, and may block files.",
                  std::ranges::count(status.clients(), state, &ClientStatus::state),
                  {{"state", name}});
  }
  samples.gauge("lacks_copies", "1 if some file has fewer replicas than it should.",
                status.lacks_copies() ? 1 : 0);
  const auto usage = TRY(describe_usage(services, {}));
  samples.gauge("inodes", "Files of all kinds.", usage.inodes());
  samples.gauge("reserved_bytes", "Space that clients hold for what they are writing.",
                usage.reserved_blocks() * kBlockBytes);
  return {};
}

Status sample_quotas(Store& store, Samples& samples) {
  Transaction transaction = TRY(store.begin());
  for (const auto& [account, record] : TRY(Ledger(transaction).all())) {
    const Samples::Labels labels{{"kind", std::string(name_of(account.kind))},
                                 {"id", std::to_string(account.id)}};
    if (record.most_blocks != kNoLimit) {
      samples.gauge("quota_used_bytes", "Of a user, a group or a tree that has a limit.",
                    record.used_blocks * kBlockBytes, labels);
      samples.gauge("quota_limit_bytes", "That limit.", record.most_blocks * kBlockBytes, labels);
    }
    if (record.most_files != kNoLimit) {
      samples.gauge("quota_used_files", "Of a user, a group or a tree that has a limit.",
                    record.used_files, labels);
      samples.gauge("quota_limit_files", "That limit.", record.most_files, labels);
    }
  }
  return {};
}

}  // namespace

// A store that fails stops the server, which says why.
void sample_metrics(Services& services, Samples& samples) {
  sample_requests(services, samples);
  sample_store(services.filesystem.store(), samples);
  std::ignore = sample_status(services, samples);
  std::ignore = sample_quotas(services.filesystem.store(), samples);
}

}  // namespace sanfs::mds
