#include "common/protocol/convert.h"
#include "mds/ops/call.h"
#include "mds/space/ag_list.h"

namespace sanfs::mds {
namespace {

// All that has been written, or may be before the new half takes writes too.
MetadataDevice::Areas metadata_in_use(const MasterSuperblock& master) {
  using Area = Range<BlockAddress>;
  const uint64_t started = master.started_bitmap_blocks;
  const BlockAddress end = std::min(master.first_node.get() + (started * BitmapBlock::kBits),
                                    BlockAddress(master.total_blocks));
  return {Area::of(kSuperblockAddress, 1),
          Area::of(kSuperblockCopyAddress, 1),
          Area::of(master.bitmap, started),
          {master.journal, end}};
}

}  // namespace

Result<wire::MarkStale::Reply> serve(Call& call, const wire::MarkStale& request) {
  const Error why{EIO, fmt::format("client {} says: {}", raw(call.client), request.reason())};
  TRY(TRY(call.ags().find(AgNumber{request.ag()}))
          ->mark_stale(request.member(), request.epoch(), why));
  return wire::MarkStale::Reply();
}

Result<wire::SettleClients::Reply> serve(Call& call, const wire::SettleClients& /*request*/) {
  TRY(call.services.clients.settle_all());
  call.services.reaper.drain();
  TRY(call.store().sync());
  return wire::SettleClients::Reply();
}

Result<wire::BeginRebuild::Reply> serve(Call& call, const wire::BeginRebuild& request) {
  std::optional<MemberDescription> replacement;
  if (request.has_replacement()) replacement = from_wire(request.replacement());
  wire::BeginRebuild::Reply reply;
  const AgNumber number{request.ag()};
  if (number == kMetadataDevice) {
    // The transaction keeps the device from being used further meanwhile.
    Transaction transaction = TRY(call.store().begin());
    const MasterSuperblock master = TRY(transaction.master());
    TRY(call.services.filesystem.device().begin_rebuild(
        request.member(), replacement, metadata_in_use(master), master.total_blocks));
    return reply;
  }
  reply.set_epoch(TRY(TRY(call.ags().find(number))->begin_rebuild(request.member(), replacement)));
  Transaction transaction = TRY(call.store().begin());
  to_wire(TRY(AgList(transaction).entry(number)).rebuilt, reply.mutable_from());
  return reply;
}

Result<wire::NoteRebuilt::Reply> serve(Call& call, const wire::NoteRebuilt& request) {
  const auto until = request.has_until() ? std::optional(from_wire(request.until())) : std::nullopt;
  TRY(TRY(call.ags().find(AgNumber{request.ag()}))
          ->note_rebuilt(request.member(), request.epoch(), until));
  return wire::NoteRebuilt::Reply();
}

Result<wire::CopyMetadata::Reply> serve(Call& call, const wire::CopyMetadata& /*request*/) {
  const auto [done, total] = TRY(call.services.filesystem.device().copy_next());
  wire::CopyMetadata::Reply reply;
  reply.set_done_blocks(done);
  reply.set_total_blocks(total);
  return reply;
}

}  // namespace sanfs::mds
