#include "client/fuse/kernel_pages.h"

namespace sanfs::client {
namespace {

// Past this, all that lies between them counts as present too.
constexpr size_t kMostPresentRuns = 4096;

// For the program that asked for a page to get at it.
constexpr Duration kShortestStay = 200us;

// Most requests that seem to be in a sweep's way are behind it.
constexpr Duration kPatienceWithObstructed = 1ms;
constexpr Duration kPatienceWithDoubtful = 100ms;
constexpr Duration kPatienceWithTruncation = 20ms;

// No file has a page past these, and an offset that is any higher would be negative.
constexpr BlockRange kAllPages{FileBlock(0), FileBlock(uint64_t{1} << 51)};

}  // namespace

KernelPages::Held::Held(KernelPages& owner, Lock lock)
    : owner_(owner), lock_(owner.locks_.insert(owner.locks_.end(), lock)) {
  if (owner.doomed_.overlaps(lock.pages)) {
    owner.obstructed_ = true;
    owner.changed_.notify_all();
  }
  if (lock.certain && owner.present_.overlaps(lock.pages)) owner.present_.erase(lock.pages);
  if (lock.certain) owner.doomed_.erase(lock.pages);
}

void KernelPages::add(BlockRange pages) {
  present_.assign(pages);
  if (present_.count() > kMostPresentRuns) present_.assign(present_.span());
}

void KernelPages::note_filled(BlockRange pages) {
  add(pages);
  filled_at_ = notifier_.loop.now();
  if (history_ == History::kSwept) history_ = History::kRefilled;
}

void KernelPages::note_written(ByteRange bytes) {
  add(blocks_within(bytes));
  history_ = sweeps_ > 0 ? History::kSwept : History::kUndisturbed;
}

void KernelPages::drop(BlockRange pages) {
  if (!present_.overlaps(pages) && !doomed_.overlaps(pages)) return;
  const auto keep_alive = shared_from_this();
  const std::scoped_lock lock(dropping_);
  if (const Duration stay = filled_at_ + kShortestStay - notifier_.loop.now(); stay > 0ns) {
    notifier_.loop.sleep(stay);
  }
  for (const auto& run : present_.extract(pages)) doomed_.assign(run.range.intersect(kAllPages));
  for (const Lock& held : locks_) {
    if (held.certain) doomed_.erase(held.pages);
  }
  while (!doomed_.empty()) sweep_some();
}

bool KernelPages::run_unless_in_the_way(Task truncation) {
  const auto done = std::make_shared<bool>(false);
  notifier_.pending.spawn(
      [self = shared_from_this(), truncation = std::move(truncation), done]() mutable {
        truncation();
        *done = true;
        self->changed_.notify_all();
      });
  do {
    changed_.wait([&] { return *done || sweeps_ > 0; });
  } while (!*done && changed_.wait_for(notifier_.loop, kPatienceWithTruncation,
                                       [&] { return *done || sweeps_ == 0; }));
  return *done;
}

void KernelPages::sweep_some() {
  Pages unlocked = doomed_;
  for (const Lock& held : locks_) unlocked.erase(held.pages);
  const bool doubtful = unlocked.empty();
  const Pages pages = doubtful ? doomed_ : unlocked;
  obstructed_ = false;
  const std::shared_ptr<bool> done = start_sweep(pages);
  if (!doubtful) changed_.wait([&] { return *done || obstructed_; });
  changed_.wait_for(notifier_.loop, doubtful ? kPatienceWithDoubtful : kPatienceWithObstructed,
                    [&] { return *done; });
  if (!*done && obstructed_) return;
  for (const auto& run : pages.find()) doomed_.erase(run.range);
}

std::shared_ptr<bool> KernelPages::start_sweep(const Pages& pages) {
  const auto done = std::make_shared<bool>(false);
  ++sweeps_;
  changed_.notify_all();
  if (may_be_dirty()) history_ = std::max(history_, History::kSwept);
  notifier_.pending.spawn([self = shared_from_this(), runs = pages.find(), done] {
    self->notifier_.threads.run([&runs, kernel = self->notifier_.kernel, id = self->id_] {
      for (const auto& run : runs) {
        const ByteRange bytes = bytes_of(run.range);
        const bool to_the_end = run.range.end == kAllPages.end;
        fuse_lowlevel_notify_inval_inode(kernel, id, static_cast<off_t>(bytes.begin.value),
                                         to_the_end ? 0 : static_cast<off_t>(bytes.length()));
      }
      return 0;
    });
    *done = true;
    --self->sweeps_;
    self->changed_.notify_all();
  });
  return done;
}

}  // namespace sanfs::client
