#include "client/core/inode_table.h"

namespace sanfs::client {
namespace {

constexpr Duration kKeepTime = 20s;
constexpr Duration kSweepInterval = 1s;
constexpr size_t kMostReleasesAtOnce = 512;
constexpr Duration kPause = 1ms;
constexpr Duration kSheddingTime = 2s;
constexpr size_t kMostStaleHashes = 16384;
constexpr size_t kMostAbsentNames = 1024;  // For each directory.

bool is_unwanted(const Inode& inode) {
  if (inode.is_private) return true;
  if (inode.data && inode.data->has_changes()) return false;
  return inode.holding.lease < Lease::kNamed || inode.reported.link_count == 0;
}

// The hashes of names that have gone pile up, until it is cheaper to list the directory again.
void note_uncached(Inode& directory, uint32_t hash) {
  DirectoryCache* cache = directory.directory.get();
  if (cache == nullptr) return;
  if (cache->uncached.size() > (2 * directory.entry_count) + kMostStaleHashes)
    *cache = {cache->striping};
  cache->uncached.insert(hash);
}

}  // namespace

Pin::~Pin() {
  if (inode_ != nullptr && --inode_->pins == 0) table_->on_idle(*inode_);
}

InodeTable::InodeTable(DataPath& path, ChangeLog& log)
    : path_(path), log_(log), releaser_(path.loop, [this] {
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
  return cache.absent.contains(name) ||
         (cache.complete && !cache.uncached.contains(short_hash(name)) &&
          !names_.contains({directory.number, name}));
}

// An update may have crossed changes that this client has logged, and must not undo them.
bool InodeTable::is_ahead_of(InodeNumber number, uint64_t applied) {
  if (log_.last_number() == applied) return false;
  const Inode* inode = find(number);
  return inode != nullptr && inode->last_logged > applied;
}

void InodeTable::apply(const wire::Update& update) {
  std::vector<Name> absent;
  for (const wire::Name& name : update.absent()) {
    if (!is_ahead_of(InodeNumber{name.directory()}, update.applied()))
      unbind(absent.emplace_back(from_wire(name)));
  }
  for (const wire::Update::Inode& state : update.inodes()) apply(state, update.applied());
  for (const Name& name : absent) {
    if (!names_.contains(name)) note_absent(name);
  }
}

void InodeTable::apply(const wire::Update::Inode& state, uint64_t applied) {
  const InodeNumber number{state.number()};
  if (!state.has_holding() && !inodes_.contains(number)) return;
  Inode& inode = inodes_.try_emplace(number, number).first->second;
  if (inode.last_logged > applied) {
    inode.reported.size = state.attributes().size();
    inode.reported.blocks = state.attributes().blocks();
  } else {
    inode.reported = from_wire(state.attributes());
    inode.entry_count = state.entry_count();
    inode.is_private = state.is_private();
  }
  inode.active_at = path_.loop.now();
  if (state.has_holding()) take_grant(inode, state);
  if (state.has_holding() && state.has_name() &&
      !is_ahead_of(InodeNumber{state.name().directory()}, applied)) {
    bind(from_wire(state.name()), inode);
  }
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
  if (state.has_others() || inode.holding.lease >= Lease::kShared) {
    inode.others = from_wire(state.others());
  }
  inode.granted_at = path_.loop.now();
  if (state.lost_track()) inode.directory.reset();
  for (const uint32_t hash : state.added_names()) note_uncached(inode, hash);
  start_contents(inode, state.layout(), afresh);
  for (const wire::Master& master : state.masters()) {
    if (PooledFile* pooled = inode.data ? inode.data->pooled() : nullptr)
      pooled->adopt(from_wire(master));
  }
}

void InodeTable::start_contents(Inode& inode, const wire::Layout& layout, bool afresh) {
  if (inode.reported.is_file()) {
    if (!inode.data)
      inode.data = std::make_unique<FileData>(path_, inode.number, inode.holding, inode.reported);
    inode.data->learn(inode.reported.size, layout, afresh);
  }
  if (inode.directory) inode.directory->striping = from_wire(layout);
  if (inode.reported.is_directory() && !inode.directory && inode.holding.lease >= Lease::kShared) {
    inode.directory = std::make_unique<DirectoryCache>(from_wire(layout), inode.entry_count == 0);
  }
}

Pin InodeTable::add_new(InodeNumber number, const Attributes& attributes, const Striping& striping,
                        const Name& name) {
  Inode& inode = inodes_.try_emplace(number, number).first->second;
  inode.reported = attributes;
  inode.extended.emplace();
  inode.holding.lease = Lease::kSole;
  if (attributes.is_file()) inode.holding.extend(kWritingAll);
  wire::Layout layout;
  to_wire(striping, &layout);
  layout.set_until(LayoutRange::all().end.value);
  start_contents(inode, layout, true);
  bind(name, inode);
  return pin(inode);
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
  unbind(name);
  const Inode* directory = find(name.directory);
  if (directory == nullptr || !directory->directory || directory->holding.lease < Lease::kShared)
    return;
  DirectoryCache* cache = directory->directory.get();
  if (cache->complete && !cache->uncached.contains(short_hash(name.name))) return;
  if (cache->absent.size() >= kMostAbsentNames) cache->absent.clear();
  cache->absent.insert(name.name);
}

std::vector<Master> InodeTable::reduce(Inode& inode, const Limit& limit) {
  std::vector<Master> masters;
  if (inode.data) masters = inode.data->masters_in_care(limit.taken.range);
  if (inode.data && limit.taken.writing) inode.data->forget(limit.taken.range);
  if (limit.lease < Lease::kNamed) inode.directory.reset();
  if (limit.lease < Lease::kShared && inode.directory) {
    inode.directory->absent.clear();
    inode.directory->last_page.reset();
    inode.directory->fetched_ahead = false;
  }
  if (limit.lease < Lease::kNamed) {
    for (const Name& name : std::exchange(inode.names, {})) {
      names_.erase(name);
      if (Inode* directory = find(name.directory)) note_uncached(*directory, short_hash(name.name));
    }
  }
  inode.holding.reduce(limit);
  return masters;
}

void InodeTable::report_holding(const Inode& inode, uint64_t ticket,
                                std::span<const Master> masters) {
  wire::Release& notice = log_.add_release();
  notice.set_inode(raw(inode.number));
  notice.set_serial(inode.serial);
  notice.set_ticket(ticket);
  to_wire(inode.holding, notice.mutable_holding());
  for (const Master& master : masters) to_wire(master, notice.add_masters());
  if (inode.data && ticket != 0) to_wire(inode.data->progress(), notice.mutable_progress());
  if (ticket != 0) log_.send_soon();
}

void InodeTable::for_each(absl::FunctionRef<void(Inode&)> visit) {
  for (auto& [number, inode] : inodes_) visit(inode);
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
  releaser_.schedule(is_overfull() ? kPause : kSweepInterval);
}

void InodeTable::shed(size_t keep) {
  allowance_ = keep;
  allowance_ends_ = path_.loop.now() + kSheddingTime;
  releaser_.schedule();
}

bool InodeTable::is_overfull() const {
  return size() > capacity || (size() > allowance_ && path_.loop.now() < allowance_ends_);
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
  const auto is_due = [&](Instant since) { return since + kKeepTime <= now || is_overfull(); };
  for (size_t left = std::min(idle_.size(), kMostReleasesAtOnce);
       left > 0 && is_due(idle_.front().first); --left) {
    const auto [queued_at, number] = idle_.front();
    idle_.pop_front();
    Inode* inode = find(number);
    if (inode == nullptr) continue;
    if (inode->pins > 0) {
      inode->idle_since = {};
    } else if (inode->idle_since > queued_at || !is_at_rest(*inode)) {
      idle_.emplace_back(inode->idle_since = now, number);
    } else {
      evict(*inode);
    }
  }
  if (!idle_.empty()) releaser_.schedule(is_due(idle_.front().first) ? kPause : kSweepInterval);
}

void InodeTable::release_idle_in(InodeNumber directory) {
  const std::scoped_lock lock(releasing_);
  for (auto next = inodes_.begin(); next != inodes_.end();) {
    Inode& inode = (next++)->second;
    if (inode.names.size() == 1 && inode.names.front().directory == directory && is_at_rest(inode))
      evict(inode);
  }
}

bool InodeTable::is_at_rest(const Inode& inode) const {
  return inode.pins == 0 && inode.last_logged <= log_.last_durable() &&
         (!inode.data || inode.data->is_idle());
}

void InodeTable::evict(Inode& inode) {
  report_holding(inode, 0, reduce(inode, {Lease::kNone, kWritingAll}));
  inodes_.erase(InodeNumber{inode.number});
}

}  // namespace sanfs::client
