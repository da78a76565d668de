#include "common/protocol/convert.h"
#include "mds/ops/call.h"
#include "mds/store/bitmap.h"

namespace sanfs::mds {
namespace {

// An estimate, for `df -i`: short names, few extents, and nodes two thirds full.
constexpr uint64_t kInodesPerBlock = 12;

}  // namespace

Result<wire::GetUsage::Reply> serve(Call& call, const wire::GetUsage& /*request*/) {
  Transaction transaction = TRY(call.store().begin());
  const MasterSuperblock master = TRY(transaction.master());
  const AgListHeader list = TRY(AgList(transaction).header());
  uint64_t free_blocks = list.free_blocks;
  for (const auto& [number, ag] : call.ags().all()) {
    if (!ag.online()) free_blocks -= TRY(AgList(transaction).entry(number)).free_blocks;
  }
  const uint64_t spare_nodes = TRY(spare_metadata_blocks(transaction));
  wire::GetUsage::Reply reply;
  reply.set_total_blocks(list.total_blocks);
  reply.set_free_blocks(free_blocks);
  reply.set_reserved_blocks(master.reserved_blocks);
  reply.set_metadata_total_blocks(master.total_blocks);
  reply.set_metadata_free_blocks(master.free_blocks);
  reply.set_inodes(master.inode_count);
  reply.set_free_inodes(spare_nodes * kInodesPerBlock);
  return reply;
}

Result<wire::GetStatus::Reply> serve(Call& call, const wire::GetStatus& /*request*/) {
  Transaction transaction = TRY(call.store().begin());
  wire::GetStatus::Reply reply;
  reply.set_name(std::string(transaction.geometry().name.get()));
  to_wire(call.store().filesystem(), reply.mutable_filesystem());
  reply.set_requests(call.services.requests);
  for (const auto& [number, ag] : call.ags().all()) {
    const AgEntry entry = TRY(AgList(transaction).entry(number));
    wire::GetStatus::AgStatus& status = *reply.add_ags();
    to_wire(ag.description, status.mutable_ag());
    status.set_total_blocks(entry.total_blocks);
    status.set_free_blocks(entry.free_blocks);
    status.set_problem(ag.problem);
  }
  for (const auto& [id, client] : call.services.clients.all()) {
    wire::GetStatus::ClientStatus& status = *reply.add_clients();
    to_wire(client.presence, status.mutable_presence());
    status.set_connected(client.channel != nullptr);
  }
  return reply;
}

}  // namespace sanfs::mds
