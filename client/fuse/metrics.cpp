#include "client/fuse/metrics.h"

namespace sanfs::client {
namespace {

// As programs know them. The rest are counted together.
constexpr auto kRequestNames =
    std::to_array<std::pair<uint32_t, const char*>>({{FUSE_LOOKUP, "lookup"},
                                                     {FUSE_GETATTR, "stat"},
                                                     {FUSE_SETATTR, "setattr"},
                                                     {FUSE_OPEN, "open"},
                                                     {FUSE_CREATE, "create"},
                                                     {FUSE_MKDIR, "mkdir"},
                                                     {FUSE_UNLINK, "unlink"},
                                                     {FUSE_RMDIR, "rmdir"},
                                                     {FUSE_RENAME, "rename"},
                                                     {FUSE_RENAME2, "rename"},
                                                     {FUSE_READ, "read"},
                                                     {FUSE_WRITE, "write"},
                                                     {FUSE_FSYNC, "fsync"},
                                                     {FUSE_FSYNCDIR, "fsync"},
                                                     {FUSE_READDIR, "readdir"},
                                                     {FUSE_READDIRPLUS, "readdir"},
                                                     {FUSE_SETLKW, "lock"}});

void sample_requests(const Context& context, Samples& samples) {
  std::map<std::string, Latencies> by_name;
  for (const auto& [opcode, latencies] : context.latencies) {
    const auto* named =
        std::ranges::find(kRequestNames, opcode, [](const auto& it) { return it.first; });
    by_name[named == kRequestNames.end() ? "other" : named->second].add(latencies);
  }
  for (const auto& [name, latencies] : by_name)
    samples.histogram("request", "The kernel's requests, by how long they took.", latencies,
                      {{"request", name}});
}

void sample_pool(const Pool& pool, Samples& samples) {
  const wire::PoolMember::Figures figures = pool.describe().figures();
  samples.gauge("pool_lent_bytes", "The memory that is lent to the pool.", figures.lent_bytes());
  for (const auto& [kind, bytes] :
       {std::pair("master", figures.master_bytes()), {"secondary", figures.secondary_bytes()}})
    samples.gauge("pool_held_bytes", "What that memory holds.", bytes, {{"kind", kind}});
  for (const auto& [source, bytes] : {std::pair("local", figures.local_bytes()),
                                      {"peer", figures.peer_bytes()},
                                      {"device", figures.device_bytes()}})
    samples.counter("pool_read_bytes", "Reads through the pool, by where they were served.", bytes,
                    {{"source", source}});
}

}  // namespace

void sample_metrics(Context& context, Samples& samples) {
  const DataPath& path = context.session.path;
  const Activity::Totals& totals = path.activity.totals;
  sample_requests(context, samples);
  samples.counter("read_bytes", "What the kernel has read.", totals.load.read_bytes);
  samples.counter("written_bytes", "What the kernel has written.", totals.load.written_bytes);
  samples.counter("recalls", "Leases that the server has recalled.", totals.recalls);
  samples.counter("lookups", "Names that were looked up.", totals.lookups);
  samples.counter("lookup_misses", "Those that the cache did not know.", totals.missed_lookups);
  samples.counter("lost_writes", "Writes that could not be stored.", path.losses);
  samples.gauge("dirty_bytes", "Memory for writes that are not on the devices yet.",
                path.write_behind.used_bytes);
  samples.gauge("cached_inodes", "Inodes that are leased.", context.session.inodes.size());
  samples.gauge("has_lease", "0 while all calls wait for a server.",
                path.server.has_lease() ? 1 : 0);
  if (path.pool != nullptr) sample_pool(*path.pool, samples);
}

}  // namespace sanfs::client
