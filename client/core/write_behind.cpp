#include "client/core/write_behind.h"

#include "client/data/commit.h"
#include "common/base/log.h"

namespace sanfs::client {
namespace {

constexpr Duration kCommitInterval = 1s;

// An fsync of one of them waits for the whole batch.
constexpr size_t kBatchFiles = 256;

}  // namespace

WriteBehind::WriteBehind(DataPath& path, InodeTable& inodes)
    : path_(path),
      inodes_(inodes),
      committer_(path.loop,
                 [this] {
                   const Status done = commit_all();
                   if (!done) log::error("cannot commit: {}", done.error().text());
                   if (!active_.empty() && path_.server.health())
                     committer_.schedule(kCommitInterval);
                 }),
      reliever_(path.loop, [this] { write_back_all(); }) {}

void WriteBehind::note_change(const Inode& file) {
  active_.insert(file.number);
  committer_.schedule(kCommitInterval);
}

void WriteBehind::make_room() {
  path_.write_behind.freed.wait([&] {
    if (!path_.write_behind.exhausted()) return true;
    reliever_.schedule();
    return false;
  });
}

// Also retires the files that have not been written for a round.
std::vector<Pin> WriteBehind::pin_active() {
  std::vector<Pin> pins;
  std::erase_if(active_, [&](InodeNumber number) {
    Inode* inode = inodes_.find(number);
    if (inode != nullptr && inode->data->has_changes()) {
      pins.push_back(inodes_.pin(*inode));
      return false;
    }
    if (inode != nullptr) inode->data->return_spare_space();
    return true;
  });
  return pins;
}

void WriteBehind::write_back_all() {
  // Each file keeps its own failures.
  std::ignore = for_each_at_once(path_.loop, pin_active(),
                                 [](const Pin& file) { return file->data->write_back(); });
}

Status WriteBehind::commit(Inode& inode, bool durable) {
  FileData* const file = inode.data.get();
  return commit_files(path_, {&file, file == nullptr ? 0U : 1U}, durable);
}

Status WriteBehind::commit_for_another(Inode& file) {
  if (file.writing_handles == 0 && file.data->has_changes()) {
    std::vector<Pin> finished = pin_active();
    std::erase_if(finished, [](const Pin& other) { return other->writing_handles > 0; });
    std::ignore = commit(finished);  // A file whose commit fails keeps its changes.
  }
  return commit(file, false);
}

Status WriteBehind::commit(const std::vector<Pin>& pins) {
  Status outcome;
  std::vector<FileData*> batch;
  for (const Pin& pin : pins) {
    batch.push_back(pin->data.get());
    if (batch.size() < kBatchFiles && &pin != &pins.back()) continue;
    Status committed = commit_files(path_, std::exchange(batch, {}), false);
    if (outcome) outcome = std::move(committed);
  }
  return outcome;
}

Status WriteBehind::sync_log() { return commit_files(path_, {}, true); }

Status WriteBehind::sync_all() {
  TRY(path_.server.await_lease());
  const uint64_t losses_before = path_.losses;
  TRY(commit_all());
  TRY(sync_log());
  if (std::exchange(has_lost_, false) || path_.losses != losses_before)
    return fail(EIO, "some written data could not be stored");
  return {};
}

void WriteBehind::return_spare_space() {
  for (const Pin& file : pin_active()) file->data->return_spare_space();
}

bool WriteBehind::has_changes() { return !pin_active().empty(); }

}  // namespace sanfs::client
