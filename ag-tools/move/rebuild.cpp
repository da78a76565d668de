#include "ag-tools/move/move.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {
namespace {

// The server does the copying, since only it may touch the device.
Result<Outcome> rebuild_metadata(client::Session& session, const Supervision& supervision) {
  Pace pace(session.path.loop, supervision);
  for (uint64_t done = 0;;) {
    const auto step = TRY(session.path.server.call(wire::CopyMetadata()));
    const uint64_t worked = std::min(step.done_blocks() - done, kMiB / kBlockBytes);
    done = step.done_blocks();
    TRY(pace.advance(worked, done, step.total_blocks()));
    if (done == step.total_blocks()) return Outcome{.blocks = done};
  }
}

}  // namespace

Result<Outcome> rebuild(client::Session& session, const wire::BeginRebuild& request,
                        const wire::BeginRebuild::Reply& begun, const Supervision& supervision) {
  client::Uplink& server = session.path.server;
  const AgNumber ag{request.ag()};
  if (ag == kMetadataDevice) return rebuild_metadata(session, supervision);
  // After this, what the member lacks is all in files, where the walk will find it.
  TRY(server.call(wire::SettleClients()));

  const auto note = [&](const BookmarkRecord* until) -> Status {
    TRY(session.path.ags.flush(ag));
    wire::NoteRebuilt notice;
    notice.set_ag(request.ag());
    notice.set_member(request.member());
    notice.set_epoch(begun.epoch());
    if (until != nullptr) to_wire(*until, notice.mutable_until());
    TRY(server.call(notice));
    return {};
  };
  const auto visit = [&](const Walk::Piece& piece) {
    return for_each_at_once(session.path.loop, piece.runs,
                            [&](const auto& run) { return session.path.ags.rebuild(run.space()); });
  };
  Walk walk(session, supervision,
            {.ag = ag,
             .from = from_wire(begun.from()),
             .visit = visit,
             .save = [&](const BookmarkRecord& until) { return note(&until); },
             .stops_at_failure = true});
  TRY(walk.run());
  TRY(note(nullptr));
  return Outcome{walk.files, walk.blocks};
}

}  // namespace sanfs::tools
