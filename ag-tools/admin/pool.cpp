#include "ag-tools/admin/commands.h"
#include "common/base/text.h"

namespace sanfs::tools {

Result<Report> ask_pool(Caller& server) {
  const auto pool = TRY(server.call(wire::GetPool()));
  Report clients = Report::array();
  for (const wire::GetPool::Member& member : pool.members()) {
    const wire::PoolMember::Figures& figures = member.report().figures();
    clients.push_back({{"id", member.presence().client()},
                       {"host", member.presence().host()},
                       {"mountpoint", member.report().mountpoint()},
                       {"address", member.report().address()},
                       {"lent_bytes", figures.lent_bytes()},
                       {"masters", figures.masters()},
                       {"master_bytes", figures.master_bytes()},
                       {"secondaries", figures.secondaries()},
                       {"secondary_bytes", figures.secondary_bytes()},
                       {"local_bytes", figures.local_bytes()},
                       {"peer_bytes", figures.peer_bytes()},
                       {"device_bytes", figures.device_bytes()},
                       {"rdma_bytes", figures.rdma_bytes()},
                       {"moved_bytes", figures.moved_bytes()},
                       {"patched_bytes", figures.patched_bytes()}});
  }
  return Report{{"known_masters", pool.known_masters()}, {"clients", clients}};
}

void print_pool(const Report& report) {
  if (report["clients"].empty())
    return fmt::print("No client is in the pool. Mount with -o pool=SIZE.\n");
  constexpr std::array kColumns{"lent_bytes",  "master_bytes", "secondary_bytes",
                                "local_bytes", "peer_bytes",   "device_bytes"};
  fmt::print("{:>6}{:>12}{:>12}{:>12}{:>12}{:>12}{:>13}  host\n", "client", "lent", "masters",
             "secondaries", "read here", "from peers", "from devices");
  for (const Report& client : report["clients"]) {
    fmt::print("{:>6}", number_of(client["id"]));
    for (const char* column : kColumns)
      fmt::print("{:>{}}", format_size(client[column]), column == kColumns.back() ? 13 : 12);
    fmt::print("  {}\n", printable(text_of(client["host"])));
  }
}

}  // namespace sanfs::tools
