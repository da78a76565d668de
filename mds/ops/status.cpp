#include "common/protocol/convert.h"
#include "mds/ops/call.h"
#include "mds/space/free_space.h"
#include "mds/space/grants.h"
#include "mds/store/bitmap.h"
#include "mds/tree/directory_tree.h"
#include "mds/tree/unfinished.h"

namespace sanfs::mds {
namespace {

// An estimate, for `df -i`: short names, few extents, and nodes two thirds full.
constexpr uint64_t kInodesPerBlock = 12;

constexpr size_t kMostBlockedPaths = 10;

// A tiny file has no block on any AG, though it counts one.
Status count_deleted(Transaction& transaction, wire::GetUsage::Reply& reply) {
  for (const InodeNumber number : TRY(Unfinished(transaction).all())) {
    const Inode inode = TRY(DirectoryTree(transaction).load(number));
    if (inode.attributes.link_count > 0 || !inode.attributes.is_file()) continue;
    reply.set_deleted_files(reply.deleted_files() + 1);
    reply.set_deleted_blocks(reply.deleted_blocks() + inode.attributes.blocks -
                             (inode.head.empty() ? 0 : 1));
  }
  return {};
}

void describe_client(const Services& services, Transaction& transaction,
                     const Clients::Client& client, wire::GetStatus::ClientStatus& out) {
  using Report = wire::GetStatus::ClientStatus;
  to_wire(client.presence, out.mutable_presence());
  out.set_state(client.is_evicted ? Report::EVICTED : Report::AWAITED);
  if (client.is_connected) out.set_state(Report::CONNECTED);
  out.set_fencing(services.fencer.method_for(client));
  out.set_silent_ms((services.world.loop.now() - client.heard_at) / 1ms);
  out.set_problem(client.problem);
  const std::vector<InodeNumber> blocked = services.leases.blocked_by(client.id());
  out.set_blocked_count(blocked.size());
  for (const InodeNumber inode :
       std::span(blocked).first(std::min(blocked.size(), kMostBlockedPaths))) {
    out.add_blocked_paths(DirectoryTree(transaction).path_of(inode));
  }
}

void describe_metadata(const MetadataDevice& device, const MasterSuperblock& master,
                       uint64_t spare_blocks, wire::GetStatus::AgStatus& out) {
  AgDescription mirror{kMetadataDevice, {}, Joining::kRaid1};
  for (const MemberDescription& half : device.halves()) {
    if (half.device == UniqueId()) continue;
    (*out.mutable_member_problems())[mirror.members.size()] =
        device.problem_of(mirror.members.size());
    mirror.members.push_back(half);
    mirror.members.back().blocks = master.total_blocks;
  }
  to_wire(mirror, out.mutable_ag());
  out.set_total_blocks(master.total_blocks - master.first_node.get().value - master.free_blocks +
                       spare_blocks);
  out.set_free_blocks(spare_blocks);
}

}  // namespace

Result<wire::GetUsage::Reply> describe_usage(Services& services, const wire::GetUsage& request) {
  Transaction transaction = TRY(services.filesystem.store().begin());
  const MasterSuperblock master = TRY(transaction.master());
  const AgListHeader list = TRY(AgList(transaction).header());
  uint64_t free_blocks = list.free_blocks;
  for (const auto& [number, ag] : services.filesystem.ags().all()) {
    if (!ag->is_online()) free_blocks -= TRY(AgList(transaction).entry(number)).free_blocks;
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
  if (request.quota_tree() != 0) {
    const AccountRecord tree =
        TRY(Ledger(transaction).find({AccountKind::kTree, request.quota_tree()}));
    to_wire(tree.used(), reply.mutable_quota()->mutable_used());
    to_wire(tree.limit(), reply.mutable_quota()->mutable_limit());
  }
  if (request.counts_deleted()) TRY(count_deleted(transaction, reply));
  return reply;
}

Result<wire::GetStatus::Reply> describe_status(Services& services) {
  Transaction transaction = TRY(services.filesystem.store().begin());
  const MasterSuperblock master = TRY(transaction.master());
  wire::GetStatus::Reply reply;
  reply.set_name(std::string(transaction.geometry().name.get()));
  to_wire(services.filesystem.store().filesystem(), reply.mutable_filesystem());
  reply.set_requests(services.figures.requests);
  for (const auto& [number, ag] : services.filesystem.ags().all()) {
    const AgEntry entry = TRY(AgList(transaction).entry(number));
    wire::GetStatus::AgStatus& status = *reply.add_ags();
    to_wire(ag->description(), status.mutable_ag());
    status.set_total_blocks(entry.total_blocks);
    status.set_free_blocks(entry.free_blocks);
    status.set_problem(ag->problem());
    for (const auto& [member, problem] : ag->member_problems())
      (*status.mutable_member_problems())[member] = problem;
  }
  describe_metadata(services.filesystem.device(), master, TRY(spare_metadata_blocks(transaction)),
                    *reply.mutable_metadata());
  reply.set_metadata_growth_blocks(master.most_blocks());
  reply.set_lacks_copies(master.copies == Copies::kLacking || master.copies == Copies::kScrubbing);
  std::map<ClientId, uint64_t> granted;
  TRY(Grants(transaction).for_each([&](ClientId id, AgExtent extent) {
    granted[id] += extent.length;
  }));
  // A copy, since finding a path may wait.
  for (const auto& [id, client] : std::map(services.clients.all())) {
    wire::GetStatus::ClientStatus& status = *reply.add_clients();
    describe_client(services, transaction, client, status);
    status.set_reserved_blocks(granted[id]);
  }
  return reply;
}

Result<wire::GetUsage::Reply> serve(Call& call, const wire::GetUsage& request) {
  return describe_usage(call.services, request);
}

Result<wire::GetStatus::Reply> serve(Call& call, const wire::GetStatus& /*request*/) {
  return describe_status(call.services);
}

// In steps, since a tree may be long and other transactions wait meanwhile.
Result<wire::GetFreeSpace::Reply> serve(Call& call, const wire::GetFreeSpace& request) {
  constexpr size_t kExtentsPerStep = 16384;
  const AgNumber ag{request.ag()};
  const uint64_t row_blocks = TRY(call.ags().find(ag))->geometry().row_blocks();
  wire::GetFreeSpace::Reply reply;
  for (ByStartKey next;; call.services.world.loop.yield()) {
    Transaction transaction = TRY(call.store().begin());
    if (!call.ags().is_online(ag)) return fail(ENODEV, "AG {} is offline", request.ag());
    Cursor cursor = TRY(FreeSpace(transaction, ag).by_start().at_least(next));
    for (size_t count = 0; cursor.valid() && count < kExtentsPerStep; ++count) {
      const uint64_t blocks = cursor.key<ByStartKey>().length * row_blocks;
      const int index = std::bit_width(blocks | 1) - 1;
      while (reply.classes_size() <= index) reply.add_classes();
      wire::GetFreeSpace::Class& sizes = *reply.mutable_classes(index);
      sizes.set_extents(sizes.extents() + 1);
      sizes.set_blocks(sizes.blocks() + blocks);
      TRY(cursor.next());
    }
    if (!cursor.valid()) return reply;
    next = cursor.key<ByStartKey>();
  }
}

}  // namespace sanfs::mds
