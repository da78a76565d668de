#include "ag-tools/move/move.h"
#include "client/data/placement.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/format/records.h"

namespace sanfs::tools {
namespace {

// A client that has not heard of the drain yet may have added more.
constexpr size_t kMostPasses = 8;

Status move_piece(client::Session& session, AgNumber ag, const Walk::Piece& piece) {
  const Striping& striping = piece.data().striping();
  const client::AgSet& ags = session.path.ags;
  const AgDescription* source = ags.map().find(ag);
  if (source == nullptr || !source->is_draining)
    return fail(ECANCELED, "the drain has been called off");
  if (!source->is_offline && client::usable_ags(ags, striping).size() < striping.replicas)
    return fail(EIO, "too few other AGs can take its {}", count_of(striping.replicas, "replica"));

  RangeMap<FileBlock> leaving;
  for (const auto& run : piece.runs) leaving.assign(run.blocks);
  for (const auto& part : leaving.find()) {
    const ByteRange bytes = bytes_of(part.range);
    TRY(piece.rewrite(bytes.begin, TRY(piece.data().read(bytes))));
  }
  return piece.data().write_back(bytes_of(piece.blocks));
}

Status move_unwritten(client::Session& session, client::OpenFile& file) {
  client::FileData& data = *file.inode().data;
  return session.leases.use_alone(file.inode(), [&] {
    Status moved = data.allocate({{}, FileOffset(kLargestFileBytes)}, true);
    data.forget_modified();
    session.write_behind.note_change(file.inode());
    return moved;
  });
}

}  // namespace

Result<Outcome> drain(client::Session& session, AgNumber ag, const Supervision& supervision) {
  wire::SetDraining request;
  request.set_ag(raw(ag));
  request.set_is_draining(true);
  TRY(session.path.server.call(request));

  Outcome outcome;
  for (size_t pass = 0; pass < kMostPasses; ++pass) {
    // What such a client has there keeps the AG from being removed, and does no other harm.
    if (const auto settled = session.path.server.call(wire::SettleClients()); !settled)
      log::warning("{}", settled.error().text());
    Walk walk(session, supervision,
              {.ag = ag,
               .visit = std::bind_front(move_piece, std::ref(session), ag),
               .visit_unwritten = std::bind_front(move_unwritten, std::ref(session))});
    TRY(walk.run());
    TRY(session.write_behind.commit_all());
    TRY(session.write_behind.sync_log());
    outcome.files += walk.files;
    outcome.blocks += walk.blocks;
    outcome.casualties = std::move(walk.casualties);
    if (walk.files == 0 || !outcome.casualties.empty()) return outcome;
  }
  return fail(EAGAIN, "files keep arriving on AG {}; run this again", raw(ag));
}

}  // namespace sanfs::tools
