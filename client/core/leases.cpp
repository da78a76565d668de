#include "client/core/leases.h"

#include <absl/cleanup/cleanup.h>

namespace sanfs::client {
namespace {

// A client whose leases on a file are in more pieces than this gives them all up.
constexpr size_t kMostRanges = 256;
constexpr int kLeasesPerReclaim = 1024;
// Of a file that no one has open.
constexpr size_t kPinsOfCacheAndOurs = 2;
constexpr Duration kPatienceWithCache = 5ms;

constexpr Duration kContendedTime = 100ms;

// Of a program that is still at work.
constexpr Duration kLongestIdle = 300us;

}  // namespace

Leases::Use::Use(Leases& leases, Inode& inode) : leases_(leases), inode_(&inode) {
  ++inode.users;
  ++leases.uses_;
}

Leases::Use::~Use() {
  if (inode_ == nullptr) return;
  --inode_->users;
  --leases_.uses_;
  leases_.use_ended_.notify_all();
}

Status Leases::acquire(InodeNumber number, std::optional<Portion> portion) {
  wire::Acquire request;
  request.set_inode(raw(number));
  if (portion) to_wire(*portion, request.mutable_portion());
  request.set_is_weak(is_weak());
  TRY(path_.server.call(request));
  return {};
}

Status Leases::refresh(Inode& inode) {
  inode.became_usable.wait([&] { return inode.bar == Inode::Bar::kNone; });
  TRY(path_.server.await_lease());
  TRY(open_);
  return inode.holds(Lease::kShared) ? Status() : acquire(inode.number);
}

Result<Leases::Use> Leases::use(Inode& file, absl::FunctionRef<Portion()> needed, Purpose purpose) {
  while (true) {
    file.became_usable.wait([&] {
      using enum Inode::Bar;
      if (file.recall == Inode::Recall::kNone)
        return file.bar <= (purpose == Purpose::kOrdinary ? kNone : kOrdinary);
      return purpose == Purpose::kWriteBack && file.recall == Inode::Recall::kDraining &&
             file.bar < kAll && file.holding.permits(needed());
    });
    TRY(open_);
    // What is written back goes no further than memory while the lease has lapsed.
    if (purpose == Purpose::kWriteBack) {
      TRY(path_.server.health());
    } else if (!path_.server.has_lease()) {
      TRY(path_.server.await_lease());
      continue;
    }
    const Portion portion = needed();
    if (file.holding.permits(portion)) {
      file.active_at = path_.loop.now();
      file.recent_uses.note(portion.whole_units(), file.active_at);
      return Use(*this, file);
    }
    TRY(acquire(file.number, portion));
  }
}

Status Leases::bar_others(Inode& file, Inode::Bar bar, absl::FunctionRef<Status()> work) {
  file.became_usable.wait([&] { return file.bar == Inode::Bar::kNone; });
  file.bar = bar;
  const absl::Cleanup done = [&] {
    file.bar = Inode::Bar::kNone;
    file.became_usable.notify_all();
  };
  return work();
}

Status Leases::use_alone(Inode& file, absl::FunctionRef<Status()> change) {
  return bar_others(file, Inode::Bar::kOrdinary, [&]() -> Status {
    const Use own = TRY(use(file, [] { return kWritingAll; }, Purpose::kAlone));
    file.bar = Inode::Bar::kAll;
    use_ended_.wait([&] { return file.users == 1; });
    return change();
  });
}

Status Leases::without_writes(Inode& file, absl::FunctionRef<Status()> work) {
  return bar_others(file, Inode::Bar::kUnrecalledWriteBack, [&] {
    use_ended_.wait([&] { return file.users == 0; });
    return work();
  });
}

void Leases::on_recall(const wire::Recall& recall) {
  ++path_.activity.totals.recalls;
  const InodeNumber number{recall.inode()};
  Inode* found = inodes_.find(number);
  if (found == nullptr) return inodes_.report_holding(Inode(number), recall.ticket());
  recalls_.spawn([this, recall, inode = inodes_.pin(*found)] {
    inode->became_usable.wait([&] { return inode->recall == Inode::Recall::kNone; });
    Limit limit = from_wire(recall.limit());
    // A writer that has finished steps down, so that the attributes can be cached again.
    if (limit.glimpse && inode->writing_handles == 0) limit.taken = kReadingAll;
    if (limit.if_convenient && limit.lease == Lease::kNone) coax_upper_cache(*inode);
    const bool declines =
        limit.if_convenient &&
        (limit.lease < Lease::kShared ? inode->pins > 1 : inode->writing_handles > 0);
    if (declines || inode->holding.is_within(limit))
      return inodes_.report_holding(*inode, recall.ticket());
    serve_out_tenure(*inode, 1us * recall.tenure_us());
    give_up(*inode, limit, recall.ticket());
  });
}

// The kernel keeps a file that no one uses for as long as it has its name.
void Leases::coax_upper_cache(Inode& inode) {
  if (upper_cache_ == nullptr || !inode.data || inode.pins != kPinsOfCacheAndOurs) return;
  give_up(inode, {Lease::kKept, kReadingAll});
  const Instant deadline = path_.loop.now() + kPatienceWithCache;
  while (inode.pins == kPinsOfCacheAndOurs && path_.loop.now() < deadline)
    path_.loop.sleep(kLongestIdle);
}

// Clients that all want the same thing get far more done in turns than one operation at a time.
void Leases::serve_out_tenure(const Inode& inode, Duration tenure) {
  Loop& loop = path_.loop;
  if (!inode.was_recalled(1, loop.now() - kContendedTime)) return;
  const Instant end = inode.granted_at + tenure;
  while (loop.now() < end && (inode.users > 0 || loop.now() < inode.active_at + kLongestIdle)) {
    loop.sleep(kLongestIdle);
  }
}

void Leases::give_up(Inode& inode, Limit limit, uint64_t ticket) {
  limit.is_weak =
      limit.is_weak && is_weak() && inode.writing_handles == 0 && inode.holding.writable.empty();
  inode.recall = Inode::Recall::kDraining;
  const Instant now = path_.loop.now();
  if (limit.lease < Lease::kShared) inode.recalled_at = {now, inode.recalled_at.front()};
  if (inode.read_at) access_times_.send();
  Portion& taken = limit.taken;
  if (inode.data && inode.holding.against(taken.writing).overlaps(taken.range)) {
    const bool scattered = inode.holding.against(taken.writing).count() > kMostRanges;
    taken.range = scattered ? ByteRange::all() : inode.recent_uses.widen(taken.range, now);
    // Changes that cannot be committed are lost, and then so is the right to cache the file.
    if (!stop_using_data(inode, limit)) {
      limit = {std::min(limit.lease, Lease::kNamed), kWritingAll};
      if (const Status last = stop_using_data(inode, limit); !last)
        inode.data->note_loss(last.error());
    }
  } else {
    taken = {};
  }
  if (upper_cache_ != nullptr && limit.lease < std::min(inode.holding.lease, Lease::kShared)) {
    upper_cache_->drop_metadata(inode, limit.lease);
  }
  const std::vector<Master> masters = inodes_.reduce(inode, limit);
  if (ticket != 0) inodes_.report_holding(inode, ticket, masters);
  if (limit.is_weak && inode.data && upper_cache_ != nullptr) upper_cache_->drop_data(inode, taken);
  inode.recall = Inode::Recall::kNone;
  inode.became_usable.notify_all();
}

void Leases::drain(Inode& file, Portion taken) {
  file.recall = Inode::Recall::kDraining;
  file.became_usable.notify_all();
  use_ended_.wait([&] { return file.users == 0; });
  if (upper_cache_ != nullptr) upper_cache_->drop_data(file, taken);
  file.recall = Inode::Recall::kClosing;
  use_ended_.wait([&] { return file.users == 0; });
}

Status Leases::stop_using_data(Inode& file, const Limit& limit) {
  const Portion taken = limit.taken;
  drain(file, limit.is_weak ? Portion() : taken);
  Status committed;
  if (file.holding.writable.overlaps(taken.range))
    committed = write_behind_.commit_for_another(file);
  file.data->settle();
  file.data->return_spare_space();
  file.data->update_masters(taken.range);
  return committed;
}

void Leases::reclaim(wire::Reclaim& notice) {
  inodes_.for_each([&](Inode& inode) {
    inode.serial = 0;
    // The server no longer knows which names it has yet to tell us of.
    if (inode.holding.lease < Lease::kShared) inode.directory.reset();
    if (inode.holding.lease == Lease::kNone) return;
    if (notice.leases_size() == kLeasesPerReclaim) path_.server.notify(std::exchange(notice, {}));
    wire::Release& held = *notice.add_leases();
    held.set_inode(raw(inode.number));
    to_wire(inode.holding, held.mutable_holding());
  });
}

// The kernel's names and attributes run out by themselves.
void Leases::abandon_all() {
  recalls_.join();
  std::vector<Pin> all;
  inodes_.for_each([&](Inode& inode) { all.push_back(inodes_.pin(inode)); });
  for (const Pin& inode : all) {
    if (inode->data) {
      drain(*inode, kWritingAll);
      inode->data->settle();
      inode->data->overwrite_after(0);
      // One that is open will be leased again, and its stale name would then keep it for good.
      if (upper_cache_ != nullptr && inode->pins > kPinsOfCacheAndOurs) {
        upper_cache_->drop_metadata(*inode, Lease::kNone);
      }
    }
    inodes_.reduce(*inode, {Lease::kNone, kWritingAll});
    inode->last_logged = 0;
    inode->is_private = false;
    inode->recall = Inode::Recall::kNone;
    inode->became_usable.notify_all();
  }
}

void Leases::close(const Error& why) {
  if (open_) open_ = fail(why);
  use_ended_.wait([&] { return uses_ == 0; });
}

}  // namespace sanfs::client
