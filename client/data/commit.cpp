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

// Gathers files into requests, and splits a file that has too many extents for one.
class Sender {
 public:
  explicit Sender(Caller& server) : server_(server) {}

  Status add(Pending& pending) {
    std::span<const Extent> rest = pending.changes.extents;
    do {
      if (extent_count_ == kMostExtentsPerRequest || request_.files_size() == kMostCommitFiles) {
        TRY(send(false));
      }
      const auto some = rest.first(std::min(rest.size(), kMostExtentsPerRequest - extent_count_));
      rest = rest.subspan(some.size());
      describe(pending, some);
      parts_.push_back({&pending, some, rest.empty()});
      extent_count_ += some.size();
    } while (!rest.empty());
    return {};
  }

  Status send(bool durable) {
    if (parts_.empty() && !durable) return {};
    request_.set_durable(durable);
    TRY(server_.call(request_));
    for (const auto& [pending, extents, last] : std::exchange(parts_, {})) {
      pending->file->mark_committed(pending->changes.size, extents);
      if (last) pending->file->end_commit(pending->changes);
    }
    request_.Clear();
    extent_count_ = 0;
    return {};
  }

 private:
  struct Part {
    Pending* pending;
    std::span<const Extent> extents;
    bool last;
  };

  void describe(const Pending& pending, std::span<const Extent> extents) {
    wire::Commit::File& file = *request_.add_files();
    file.set_inode(raw(pending.file->inode()));
    file.set_size(pending.changes.size);
    to_wire(pending.changes.modified, file.mutable_modified());
    to_wire(pending.changes.changed, file.mutable_changed());
    for (const Extent& extent : extents) to_wire(extent, file.add_extents());
  }

  Caller& server_;
  wire::Commit request_;
  std::vector<Part> parts_;
  size_t extent_count_ = 0;
};

}  // namespace

Status commit_files(DataPath& path, std::span<FileData* const> files, bool durable) {
  std::vector<Pending> batch;
  for (FileData* file : files) {
    std::unique_lock lock(file->committing());
    if (file->has_changes()) batch.push_back({file, std::move(lock), file->begin_commit()});
  }
  // What could not be written is noted as lost, and must not hold up the rest of its file.
  std::ignore =
      for_each_at_once(path.loop, batch, [](Pending& it) { return it.file->write_back(); });
  Status flushed = for_each_at_once(
      path.loop, batch, [](Pending& it) { return it.status = it.file->make_durable(it.changes); });
  Sender sender(path.server);
  for (Pending& pending : batch) {
    if (pending.status) TRY(sender.add(pending));
  }
  TRY(sender.send(durable));
  return flushed;
}

}  // namespace sanfs::client
