#include "client/core/inode_table.h"

namespace sanfs::client {
namespace {

constexpr Duration kKeepTime = 5s;
constexpr Duration kSweepInterval = 1s;
constexpr size_t kMostAbsentNames = 1024;  // For each directory.

bool is_unwanted(const Inode& inode) {
  if (inode.is_private || inode.lease < Lease::kShared) return true;
  return inode.reported.link_count == 0 && !(inode.data && inode.data->has_changes());
}

}  // namespace

Pin::~Pin() {
  if (inode_ != nullptr && --inode_->pins == 0) table_->on_idle(*inode_);
}

InodeTable::InodeTable(DataPath& path)
    : path_(path), releaser_(path.loop, [this] {
        release_unwanted();
        release_idle();
      }) {}

Inode* InodeTable::find(InodeNumber number) {
  const auto found = inodes_.find(number);
  return found == inodes_.end() ? nullptr : &found->second;
}

Inode* InodeTable::find(const Name& name) {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

Result<Pin> InodeTable::pin_described(InodeNumber number) {
  Inode* inode = find(number);
  if (inode == nullptr) return fail(EIO, "the server did not describe inode {}", raw(number));
  return pin(*inode);
}

bool InodeTable::is_absent(const Inode& directory, const std::string& name) const {
  if (!directory.directory || !directory.holds(Lease::kShared)) return false;
  const DirectoryCache& cache = *directory.directory;
  return cache.complete ? !names_.contains({directory.number, name}) : cache.absent.contains(name);
}

void InodeTable::apply(const wire::Update& update) {
  for (const wire::Name& name : update.absent()) unbind(from_wire(name));
  for (const wire::Update::Inode& state : update.inodes()) apply(state);
  for (const wire::Name& name : update.absent()) note_absent(from_wire(name));
}

void InodeTable::apply(const wire::Update::Inode& state) {
  const InodeNumber number{state.number()};
  const bool granted = state.serial() != 0;
  if (!granted && !inodes_.contains(number)) return;
  Inode& inode = inodes_.try_emplace(number, number).first->second;
  inode.reported = from_wire(state.attributes());
  inode.is_private = state.is_private();
  if (granted) {
    if (inode.reported.is_file() && inode.lease < Lease::kShared) {
      if (!inode.data) inode.data = std::make_unique<FileData>(path_, number);
      inode.data->start(inode.reported.size, state.layout());
    }
    if (inode.reported.is_directory() && !inode.directory) {
      inode.directory = std::make_unique<DirectoryCache>(state.is_new());
    }
    inode.lease = lease_from_wire(state.lease());
    inode.serial = state.serial();
    if (state.has_name()) bind(from_wire(state.name()), inode);
  }
  if (inode.pins == 0) on_idle(inode);
}

DirectoryCache* InodeTable::cache_of(InodeNumber directory) {
  const Inode* inode = find(directory);
  return inode == nullptr ? nullptr : inode->directory.get();
}

void InodeTable::bind(const Name& name, Inode& inode) {
  if (find(name) == &inode) return;
  unbind(name);
  names_[name] = &inode;
  inode.names.push_back(name);
  if (DirectoryCache* cache = cache_of(name.directory)) cache->absent.erase(name.name);
}

void InodeTable::unbind(const Name& name) {
  if (const auto bound = names_.extract(name)) std::erase(bound.mapped()->names, name);
}

void InodeTable::note_absent(const Name& name) {
  DirectoryCache* cache = cache_of(name.directory);
  if (cache == nullptr || cache->complete || names_.contains(name)) return;
  if (cache->absent.size() >= kMostAbsentNames) cache->absent.clear();
  cache->absent.insert(name.name);
}

void InodeTable::release(Inode& inode, Lease keep) {
  if (keep < Lease::kShared) {
    inode.directory.reset();
    if (inode.data) inode.data->forget();
  }
  if (keep < Lease::kNamed) {
    for (const Name& name : std::exchange(inode.names, {})) {
      names_.erase(name);
      if (DirectoryCache* cache = cache_of(name.directory)) cache->complete = false;
    }
  }
  inode.lease = std::min(inode.lease, keep);
  wire::Release notice;
  notice.set_inode(raw(inode.number));
  notice.set_serial(inode.serial);
  notice.set_lease(raw(inode.lease));
  path_.server.notify(notice);
}

void InodeTable::distrust_all() {
  for (auto& [number, inode] : inodes_) inode.lease = Lease::kNone;
}

void InodeTable::on_idle(Inode& inode) {
  if (is_unwanted(inode)) {
    unwanted_.push_back(inode.number);
    releaser_.schedule();
  }
  // One place in the queue is enough, however often the inode is used.
  const bool queued = inode.idle_since != Instant();
  inode.idle_since = path_.loop.now();
  if (!queued) idle_.emplace_back(inode.idle_since, inode.number);
  releaser_.schedule(kSweepInterval);
}

void InodeTable::release_unwanted() {
  const std::scoped_lock lock(releasing_);
  const auto can_go = [](const Inode* inode) {
    return inode != nullptr && inode->pins == 0 && is_unwanted(*inode);
  };
  for (; !unwanted_.empty(); unwanted_.pop_front()) {
    Inode* inode = find(unwanted_.front());
    if (can_go(inode) && inode->data) inode->data->settle();
    if (can_go(inode)) evict(*inode);
  }
}

void InodeTable::release_idle() {
  const std::scoped_lock lock(releasing_);
  const Instant now = path_.loop.now();
  for (; !idle_.empty() && idle_.front().first + kKeepTime <= now; idle_.pop_front()) {
    Inode* inode = find(idle_.front().second);
    if (inode == nullptr) continue;
    if (inode->pins > 0) {
      inode->idle_since = {};
    } else if (inode->idle_since + kKeepTime > now || (inode->data && !inode->data->is_idle())) {
      idle_.emplace_back(now, inode->number);
    } else {
      evict(*inode);
    }
  }
  if (!idle_.empty()) releaser_.schedule(kSweepInterval);
}

void InodeTable::evict(Inode& inode) {
  release(inode, Lease::kNone);
  inodes_.erase(InodeNumber{inode.number});
}

}  // namespace sanfs::client
