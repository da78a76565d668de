#include <cstring>

#include "ag-tools/move/move.h"
#include "client/data/placement.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {
namespace {

using Run = client::FileLayout::Run;

// Every replica of one piece, as far as it can be read.
class Replicas {
 public:
  Replicas(client::DataPath& path, const Walk::Piece& piece)
      : path_(path), piece_(piece), copies_(piece.data().striping().replicas) {}

  void read() {
    for (Copy& copy : copies_)
      copy.bytes = path_.buffers.allocate(bytes_of(piece_.blocks).length());
    std::ignore = for_each_at_once(path_.loop, piece_.runs, [&](const Run& run) {
      Copy& copy =
          copies_.at(Striping::column_of(run.range.begin) / piece_.data().striping().columns);
      const AgDescription* ag = path_.ags.map().find(run.location.ag);
      mapped_.assign(run.blocks);
      if (ag != nullptr && !ag->is_offline &&
          path_.ags.read(run.location,
                         at(copy, run.blocks.begin).first(bytes_of(run.blocks).length()))) {
        copy.blocks.assign(run.blocks);
      }
      return Status();
    });
  }

  // Gathers what most copies say in the first. Returns, for each number of copies, how many blocks
  // have just that many that are right.
  Result<std::map<size_t, uint64_t>> vote() {
    std::map<size_t, uint64_t> tally;
    for (const auto& part : mapped_.find()) {
      for (FileBlock block = part.range.begin; block < part.range.end; block = block + 1)
        ++tally[TRY(vote_on(block))];
    }
    return tally;
  }

  Status rewrite() {
    for (const auto& part : mapped_.find()) {
      const ByteRange bytes = bytes_of(part.range).intersect({{}, piece_.data().size()});
      if (!bytes.empty())
        TRY(piece_.rewrite(bytes.begin, {at(copies_.front(), part.range.begin), bytes.length()}));
    }
    return piece_.data().write_back(bytes_of(piece_.blocks));
  }

 private:
  struct Copy {
    Buffer bytes;
    RangeMap<FileBlock> blocks;
  };

  [[nodiscard]] Buffer at(const Copy& copy, FileBlock block) const {
    return copy.bytes + ((block - piece_.blocks.begin) * kBlockBytes);
  }

  Result<size_t> vote_on(FileBlock block) {
    std::vector<const std::byte*> versions;
    for (const Copy& copy : copies_) {
      if (copy.blocks.covers(BlockRange::of(block, 1))) versions.push_back(at(copy, block).data());
    }
    for (const std::byte* version : versions) {
      const size_t votes = std::ranges::count_if(versions, [&](const std::byte* other) {
        return other == version || std::memcmp(other, version, kBlockBytes) == 0;
      });
      if (2 * votes <= versions.size()) continue;
      std::memmove(at(copies_.front(), block).data(), version, kBlockBytes);
      return votes;
    }
    return fail(EIO, "{} at byte {}",
                versions.empty() ? "no replica can be read" : "its replicas disagree",
                block.value * kBlockBytes);
  }

  client::DataPath& path_;
  const Walk::Piece& piece_;
  std::vector<Copy> copies_;
  RangeMap<FileBlock> mapped_;
};

Status scrub_rows(client::AgSet& ags, const Run& run, Outcome& outcome) {
  const AgDescription* ag = ags.map().find(run.location.ag);
  if (ag == nullptr || ag->is_offline) return fail(EIO, "AG {} is offline", raw(run.location.ag));
  Findings findings;
  const Status scrubbed = ags.scrub(run.space(), findings);
  outcome.mended += findings.mended;
  TRY(scrubbed);
  if (findings.doubtful == 0) return {};
  return fail(EIO, "the members of AG {} disagree near byte {}", raw(run.location.ag),
              run.blocks.begin.value * kBlockBytes);
}

Status scrub_piece(client::DataPath& path, const Walk::Piece& piece, Outcome& outcome) {
  const Striping& striping = piece.data().striping();
  Status rows = for_each_at_once(
      path.loop, piece.runs, [&](const Run& run) { return scrub_rows(path.ags, run, outcome); });
  if (striping.replicas == 1) return rows;

  Replicas replicas(path, piece);
  replicas.read();
  const auto tally = replicas.vote();
  const size_t possible =
      std::min<size_t>(striping.replicas, client::usable_ags(path.ags, striping).size());
  const size_t fewest = tally ? tally->begin()->first : 0;
  if (!tally || std::max(fewest, possible) < striping.replicas) outcome.lacks_copies = true;
  if (!tally) return fail(tally.error());
  // New copies also mend an AG whose own members disagree.
  if (fewest >= possible && (rows || possible < striping.replicas)) return {};
  for (const auto& [copies, blocks] : *tally) outcome.mended += copies < possible ? blocks : 0;
  Status rewritten = replicas.rewrite();
  if (!rewritten) outcome.lacks_copies = true;
  return rewritten;
}

}  // namespace

Result<Outcome> scrub(client::Session& session, const Supervision& supervision) {
  client::DataPath& path = session.path;
  Outcome outcome;
  const auto note = [&](const BookmarkRecord* until) -> Status {
    TRY(session.write_behind.commit_all());
    for (const AgNumber ag : path.ags.map().online()) {
      if (path.ags.map().is_protected(ag)) TRY(path.ags.flush(ag));
    }
    wire::NoteScrubbed notice;
    if (until != nullptr) to_wire(*until, notice.mutable_until());
    notice.set_lacks_copies(outcome.lacks_copies);
    TRY(path.server.call(notice));
    return {};
  };
  Walk walk(session, supervision,
            {.from = from_wire(TRY(path.server.call(wire::BeginScrub())).from()),
             .visit = [&](const Walk::Piece& piece) { return scrub_piece(path, piece, outcome); },
             .save = [&](const BookmarkRecord& until) { return note(&until); }});
  TRY(walk.run());
  TRY(note(nullptr));
  outcome.files = walk.files;
  outcome.blocks = walk.blocks;
  outcome.casualties = std::move(walk.casualties);
  return outcome;
}

}  // namespace sanfs::tools
