#include "client/data/commit.h"

#include "common/protocol/convert.h"

namespace sanfs::client {
namespace {

struct Pending {
  FileData* file;
  std::unique_lock<Mutex> lock;
  FileData::Changes changes;
  Status status;
};

// As much of one file's changes as fits a request.
struct Part {
  Pending* pending;
  std::span<const Extent> extents;
  bool last;
};

bool are_copies(const Striping& striping, const Extent& one, const Extent& other) {
  return striping.in_replica(one.range, 0) == striping.in_replica(other.range, 0);
}

std::vector<std::vector<Part>> gather_requests(std::span<Pending> batch) {
  std::vector<std::vector<Part>> requests(1);
  size_t room = kMostExtentsPerRequest;
  for (Pending& pending : batch) {
    std::span<const Extent> rest = pending.changes.extents;
    do {
      if (room == 0 || requests.back().size() == kMostCommitFiles) {
        requests.emplace_back();
        room = kMostExtentsPerRequest;
      }
      size_t count = std::min(rest.size(), room);
      room -= count;
      while (count < rest.size() &&
             are_copies(pending.file->striping(), rest[count - 1], rest[count]))
        ++count;
      const auto some = rest.first(count);
      rest = rest.subspan(count);
      requests.back().push_back({&pending, some, rest.empty()});
    } while (!rest.empty());
  }
  return requests;
}

// One file's failure is kept with that file, and does not hold up the others.
Status send(Uplink& server, std::vector<Part> parts, bool durable) {
  std::erase_if(parts, [](const Part& part) { return !part.pending->status; });
  if (parts.empty() && !durable) return {};
  wire::Commit request;
  request.set_durable(durable);
  for (const auto& [pending, extents, last] : parts) {
    wire::Commit::File& file = *request.add_files();
    file.set_inode(raw(pending->file->inode()));
    to_wire({pending->changes.size, 0, pending->file->progress().modified},
            file.mutable_progress());
    if (const auto& head = pending->changes.head) file.set_head(*head);
    for (const Extent& extent : extents) to_wire(extent, file.add_extents());
  }
  const auto reply = server.call(request);
  if (!reply && parts.empty()) return fail(reply.error());
  for (const Part& part : parts) {
    if (reply) {
      part.pending->file->mark_committed(part.pending->changes.size, part.extents);
      if (part.last) part.pending->file->end_commit(part.pending->changes);
    } else if (parts.size() == 1) {
      part.pending->status = fail(reply.error());
    } else {
      TRY(send(server, {part}, durable));
    }
  }
  return {};
}

Status commit_overwrites(DataPath& path, Pending& pending) {
  FileData& file = *pending.file;
  auto store = [&file, changes = pending.changes]() mutable {
    std::ignore = file.write_back();
    return file.make_durable(changes);
  };
  if (file.is_synced_but_for_overwrites()) return store();
  Status stored;
  TaskGroup storing(path.loop);
  storing.spawn([&] { stored = store(); });
  const FileData::Synced synced{path.server.count_messages() + 1, pending.changes.modified};
  const Status sent = send(path.server, {{&pending, {}, false}}, true);
  storing.join();
  TRY(sent);
  TRY(pending.status);
  file.note_synced(synced);
  if (stored && file.only_overwrites()) file.end_commit(pending.changes);
  return stored;
}

}  // namespace

Status commit_files(DataPath& path, std::span<FileData* const> files, bool durable) {
  std::vector<Pending> batch;
  for (FileData* file : files) {
    std::unique_lock lock(file->committing());
    if (file->has_changes()) batch.push_back({file, std::move(lock), file->begin_commit()});
  }
  // An overwrite shows nothing new, so the server need not wait for it.
  if (durable && batch.size() == 1 && batch.front().file->only_overwrites() &&
      !batch.front().changes.head) {
    TRY(commit_overwrites(path, batch.front()));
    if (batch.front().file->only_overwrites()) return {};
    // Some have gone to a new place after all, as when their AG is being drained.
    batch.front().changes = batch.front().file->begin_commit();
  }
  // What could not be written is noted as lost, and must not hold up the rest of its file.
  std::ignore = for_each_at_once(path.loop, batch, [](Pending& it) {
    return it.changes.head ? Status() : it.file->write_back();
  });
  std::ignore = for_each_at_once(path.loop, batch, [](Pending& it) {
    return it.changes.head ? Status() : it.status = it.file->make_durable(it.changes);
  });
  const auto requests = gather_requests(batch);
  for (const auto& parts : requests)
    TRY(send(path.server, parts, durable && &parts == &requests.back()));
  std::vector<FileData*> refused;
  Status outcome;
  for (const Pending& pending : std::exchange(batch, {})) {
    if (!pending.status && pending.status.error().code == ENOSPC && pending.changes.head) {
      refused.emplace_back(pending.file)->stop_using_head();
    } else if (outcome) {
      outcome = pending.status;
    }
  }
  if (!refused.empty()) TRY(commit_files(path, refused, durable));
  return outcome;
}

}  // namespace sanfs::client
