#include "client/core/access_times.h"

namespace sanfs::client {
namespace {

constexpr int64_t kStaleSeconds = 24 * 60 * 60;
constexpr Duration kSendDelay = 1s;

}  // namespace

AccessTimes::AccessTimes(DataPath& path, InodeTable& inodes)
    : path_(path), inodes_(inodes), sender_(path.loop, [this] { send(); }) {}

void AccessTimes::note_read(Inode& inode) {
  if (!policy_.of_files || (inode.reported.is_directory() && !policy_.of_directories)) return;
  const Attributes attributes = inode.attributes();
  const Timestamp now = path_.loop.wall_time();
  if (attributes.accessed > std::max(attributes.modified, attributes.changed) &&
      attributes.accessed.seconds > now.seconds - kStaleSeconds) {
    return;
  }
  inode.read_at = std::max(now, attributes.accessed);
  if (attributes.link_count == 0) return;  // A pin would keep its space from being freed.
  unsent_.try_emplace(inode.number, inodes_, inode);
  sender_.schedule(kSendDelay);
}

void AccessTimes::send() {
  const std::scoped_lock lock(sending_);
  for (size_t left = unsent_.size(); left > 0;) {
    wire::NoteReads request;
    std::vector<Pin> sent;
    for (; left > 0 && sent.size() < kMostCommitFiles; --left) {
      const Inode& inode = *sent.emplace_back(std::move(unsent_.extract(unsent_.begin()).mapped()));
      if (!inode.read_at) continue;
      wire::NoteReads::Read& read = *request.add_reads();
      read.set_inode(raw(inode.number));
      to_wire(*inode.read_at, read.mutable_accessed());
    }
    // As on a local disk, no one is told if an access time cannot be stored.
    std::ignore = path_.server.call(request);
    for (const Pin& inode : sent) {
      if (!unsent_.contains(inode->number)) inode->read_at.reset();
    }
  }
}

}  // namespace sanfs::client
