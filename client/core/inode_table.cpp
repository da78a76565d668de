#include "client/core/inode_table.h"

namespace sanfs::client {
namespace {

constexpr Duration kKeepTime = 5s;
constexpr Duration kSweepInterval = 1s;
constexpr size_t kMostAbsentNames = 1024;  // For each directory.

bool is_unwanted(const Inode& inode) {
  if (inode.is_private) return true;
  if (inode.data && inode.data->has_changes()) return false;
  return inode.holding.lease < Lease::kNamed || inode.reported.link_count == 0;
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
  if (!state.has_holding() && !inodes_.contains(number)) return;
  Inode& inode = inodes_.try_emplace(number, number).first->second;
  inode.reported = from_wire(state.attributes());
  inode.is_private = state.is_private();
  if (state.has_holding()) take_grant(inode, state);
  // Whoever asked for a grant is about to pin it.
  if (inode.pins == 0) state.has_holding() ? let_go_later(inode) : on_idle(inode);
}

void InodeTable::take_grant(Inode& inode, const wire::Update::Inode& state) {
  if (!inode.knows_permissions()) inode.extended.reset();
  if (state.has_extended() || inode.reported.extended_bytes == 0) {
    inode.extended.reset();
    if (auto decoded = decode_extended(state.extended())) inode.extended = std::move(*decoded);
  }
  const bool afresh = inode.holding.readable.empty();
  inode.holding = from_wire(state.holding());
  inode.serial = state.serial();
  if (state.has_others() || inode.holding.lease == Lease::kShared) {
    inode.others = from_wire(state.others());
  }
  if (inode.reported.is_file()) {
    if (!inode.data) inode.data = std::make_unique<FileData>(path_, inode.number, inode.holding);
    inode.data->learn(inode.reported.size, state.layout(), afresh);
  }
  if (inode.reported.is_directory() && !inode.directory) {
    inode.directory = std::make_unique<DirectoryCache>(state.is_new());
  }
  if (state.has_name()) bind(from_wire(state.name()), inode);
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

void InodeTable::reduce(Inode& inode, const Limit& limit) {
  if (inode.data && limit.taken.writing) inode.data->forget(limit.taken.range);
  if (limit.lease < Lease::kShared) inode.directory.reset();
  if (limit.lease < Lease::kNamed) {
    for (const Name& name : std::exchange(inode.names, {})) {
      names_.erase(name);
      if (DirectoryCache* cache = cache_of(name.directory)) cache->complete = false;
    }
  }
  inode.holding.reduce(limit);
}

void InodeTable::report_holding(const Inode& inode, uint64_t ticket) {
  wire::Release notice;
  notice.set_inode(raw(inode.number));
  notice.set_serial(inode.serial);
  notice.set_ticket(ticket);
  to_wire(inode.holding, notice.mutable_holding());
  if (inode.data && ticket != 0) to_wire(inode.data->progress(), notice.mutable_progress());
  path_.server.notify(notice);
}

void InodeTable::distrust_all() {
  for (auto& [number, inode] : inodes_) inode.holding = {};
}

void InodeTable::on_idle(Inode& inode) {
  if (is_unwanted(inode)) {
    unwanted_.push_back(inode.number);
    releaser_.schedule();
  }
  let_go_later(inode);
}

void InodeTable::let_go_later(Inode& inode) {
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
  reduce(inode, {Lease::kNone, kWritingAll});
  report_holding(inode);
  inodes_.erase(InodeNumber{inode.number});
}

}  // namespace sanfs::client
