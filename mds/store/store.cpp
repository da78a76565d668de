#include "mds/store/store.h"

#include "common/base/log.h"
#include "mds/store/page_change.h"
#include "mds/store/transaction.h"

namespace sanfs::mds {
namespace {

// Shares of the journal or of the cache. Above the second, new transactions wait.
constexpr double kCheckpointPressure = 0.25;
constexpr double kStallPressure = 0.625;

constexpr size_t kWriteBackPages = 256;

}  // namespace

Store::Store(Loop& loop, BlockDevice& device, const UniqueId& filesystem,
             const MasterSuperblock& geometry, Access access, size_t cache_pages)
    : loop_(loop),
      filesystem_(filesystem),
      geometry_(geometry),
      access_(access),
      devices_{{kMetadataDevice, &device}},
      cache_(cache_pages),
      journal_(loop, device, filesystem, geometry),
      checkpointer_(loop, [this] {
        if (pressure() < kCheckpointPressure && failed_ags_.empty()) return;
        if (const Status done = checkpoint(); !done) log::error("{}", done.error().text());
      }) {}

Result<std::unique_ptr<Store>> Store::open(Loop& loop, BlockDevice& device, const Label& label,
                                           Access access, size_t cache_pages) {
  // What a killed server wrote may not be durable yet, and pages are about to rely on it.
  if (access == Access::kWrite) TRY(device.flush());
  const MasterSuperblock geometry = TRY(read_master(device, label));
  std::unique_ptr<Store> store(
      new Store(loop, device, label.filesystem, geometry, access, cache_pages));
  TRY(store->journal_.recover([&](Bytes records) { return store->replay(records); }));
  // A crash may have come between its growth and the next checkpoint.
  if (const PagePointer page = store->cache_.find(label.at(kSuperblockAddress));
      page && is_sealed(page->bytes)) {
    MasterSuperblock grown = geometry;
    grown.total_blocks = body_of<MasterSuperblock>(page->bytes).total_blocks;
    if (grown.total_blocks <= std::min(device.block_count(), grown.most_blocks()))
      store->geometry_ = grown;
  }
  return store;
}

Status Store::replay(Bytes records) {
  return for_each_change(records, [&](const PageChange& change, Bytes runs) -> Status {
    const Location location = change.location.get();
    if (!devices_.contains(location.ag)) {
      append(unreplayed_[location.ag], packed_bytes(change));
      append(unreplayed_[location.ag], runs);
      return {};
    }
    if (change.from_zeros != 0) cache_.erase(location);
    const PagePointer page = change.from_zeros != 0 ? cache_.insert(location) : TRY(load(location));
    cache_.mark_dirty(page);
    return apply_runs(runs, page->bytes);
  });
}

Status Store::attach(AgNumber ag, BlockDevice& device) {
  devices_[ag] = &device;
  const auto records = unreplayed_.extract(ag);
  return records ? replay(records.mapped()) : Status();
}

void Store::detach(AgNumber ag) {
  const std::scoped_lock lock(checkpointing_);
  devices_.erase(ag);
  unreplayed_.erase(ag);
  unflushed_.erase(ag);
  failed_ags_.erase(ag);
  unreadable_ags_.erase(ag);
  cache_.erase_all_of(ag);
}

bool Store::forgive(AgNumber ag) {
  if (unreadable_ags_.contains(ag)) return false;
  failed_ags_.erase(ag);
  return true;
}

bool Store::drop_unsound_pages() {
  const auto dirty = cache_.dirty();
  for (const auto& [location, page] : dirty) {
    if (!verify_block(page->bytes, header_of(page->bytes).magic, filesystem_, location))
      cache_.erase(location);
  }
  return cache_.dirty().size() < dirty.size();
}

Result<PagePointer> Store::load(Location location) {
  if (PagePointer page = cache_.find(location)) {
    ++cache_hits;
    return page;
  }
  ++cache_misses;
  const auto device = devices_.find(location.ag);
  if (device == devices_.end()) return fail(EIO, "AG {} is offline", raw(location.ag));
  Block block;
  TRY(device->second->read(location.block, block));
  PagePointer page = cache_.insert(location);
  std::ranges::copy(block, page->bytes.begin());
  return page;
}

double Store::pressure() const {
  return std::max(journal_.usage(), static_cast<double>(cache_.dirty().size()) /
                                        static_cast<double>(cache_.capacity()));
}

Result<Transaction> Store::begin(Urgency urgency) {
  const auto may_start = [&] {
    return urgency == Urgency::kUrgent || !on_ag_failure_ || !health() ||
           pressure() < kStallPressure;
  };
  std::unique_lock place(queueing_, std::defer_lock);
  if (urgency == Urgency::kNormal) place.lock();
  while (true) {
    std::unique_lock turn(transacting_);
    TRY(health());
    if (may_start()) return Transaction(*this, std::move(turn));
    turn.unlock();
    checkpointer_.schedule();
    relieved_.wait(may_start);
  }
}

Status Store::commit(Bytes records) {
  if (access_ == Access::kRead) return fail(EROFS);
  if (journal_.usage(records.size()) > 1) return fail(EIO, "a transaction outgrew the journal");
  journal_.append(records);
  if (on_ag_failure_ && pressure() >= kCheckpointPressure) checkpointer_.schedule();
  return {};
}

void Store::start_checkpoints(AgFailureHandler on_ag_failure) {
  on_ag_failure_ = std::move(on_ag_failure);
}

Status Store::checkpoint() {
  Status status = try_checkpoint();
  while (!status && health() && on_ag_failure_) {
    if (const std::scoped_lock lock(handling_failure_); !failed_ags_.empty()) {
      const auto [ag, error] = *failed_ags_.begin();
      TRY(note_failure(kMetadataDevice, on_ag_failure_(ag, error)));
    }
    status = try_checkpoint();
  }
  relieved_.notify_all();
  return status;
}

Status Store::try_checkpoint() {
  const std::scoped_lock lock(checkpointing_);
  INVARIANT(unreplayed_.empty());
  TRY(health());
  if (!failed_ags_.empty()) return fail(failed_ags_.begin()->second);
  TRY(sync());
  const Journal::Mark mark = journal_.durable();
  std::vector<PagePointer> pages;
  for (const auto& [location, page] : cache_.dirty()) pages.push_back(page);
  for (size_t first = 0; first < pages.size(); first += kWriteBackPages) {
    const auto some =
        std::span(pages).subspan(first, std::min(kWriteBackPages, pages.size() - first));
    TRY(write_back(some));
    std::ranges::fill(some, nullptr);
    relieved_.notify_all();
  }
  while (!unflushed_.empty()) {
    const AgNumber ag = unflushed_.extract(unflushed_.begin()).value();
    TRY(note_failure(ag, devices_.at(ag)->flush()));
  }
  return note_failure(kMetadataDevice, journal_.move_tail(mark));
}

// `pages` are in address order, so neighbours go out in one write.
Status Store::write_back(std::span<const PagePointer> pages) {
  std::vector<Block> copies(pages.size());
  std::vector<std::pair<Location, std::span<const Block>>> runs;
  Sequence latest = 0;
  for (size_t index = 0; index < pages.size(); ++index) {
    const Page& page = *pages[index];
    std::ranges::copy(page.committed_bytes(), copies[index].begin());
    latest = std::max<Sequence>(latest, header_of(copies[index]).sequence);
    if (index == 0 || pages[index - 1]->location + 1 != page.location) {
      runs.emplace_back(page.location, std::span(&copies[index], 0));
    }
    runs.back().second = {runs.back().second.data(), runs.back().second.size() + 1};
  }
  TRY(journal_.wait_durable(std::min(latest, journal_.last_sequence())));
  TRY(for_each_at_once(loop_, runs, [&](const auto& run) {
    const auto [ag, block] = run.first;
    unflushed_.insert(ag);
    return note_failure(ag, devices_.at(ag)->write(block, std::as_bytes(run.second)));
  }));
  for (size_t index = 0; index < pages.size(); ++index) {
    if (header_of(pages[index]->committed_bytes()).sequence == header_of(copies[index]).sequence) {
      cache_.mark_clean(pages[index]->location);
    }
  }
  return {};
}

void Store::abandon(const Error& why) {
  journal_.abandon(why);
  relieved_.notify_all();
}

void Store::note_bad_page(AgNumber ag, const Error& why) {
  if (ag == kMetadataDevice || !on_ag_failure_ || !devices_.contains(ag)) return;
  failed_ags_.emplace(ag, why);
  unreadable_ags_.insert(ag);
  checkpointer_.schedule();
}

Status Store::note_failure(AgNumber ag, Status status) {
  if (status) return status;
  if (ag == kMetadataDevice) {
    abandon(status.error());
  } else {
    failed_ags_.emplace(ag, status.error());
  }
  return status;
}

}  // namespace sanfs::mds
