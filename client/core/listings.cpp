#include "client/core/listings.h"

namespace sanfs::client {
namespace {

// A page costs as much as a few dozen lookups, and a small directory no more than one or two.
constexpr uint64_t kMissesPerPage = 8;
constexpr uint64_t kMissesPerSmallDirectory = 2;
constexpr uint64_t kSmallDirectoryEntries = 64;

constexpr uint64_t kRemovalsOfAStreak = 16;
constexpr Duration kLongestPauseInStreak = 100ms;
constexpr Duration kRecentRecallTime = 200ms;
constexpr uint32_t kFewestSuccessors = 8;

DirectoryCache* cache_of(Inode& directory) {
  return directory.holds(Lease::kShared) ? directory.directory.get() : nullptr;
}

// Empty if it is the last page.
std::optional<uint64_t> end_of(const DirectoryCache::Page& page) {
  if (page.listing.last()) return std::nullopt;
  return page.listing.entries().rbegin()->cookie();
}

void chain_files(InodeTable& inodes, const wire::ReadDirectory::Reply& listing) {
  Inode* last = nullptr;
  for (const wire::ReadDirectory::Entry& entry : listing.entries()) {
    if (!S_ISREG(entry.mode())) continue;
    if (last != nullptr) last->sequence.next_listed = InodeNumber{entry.inode()};
    last = inodes.find(InodeNumber{entry.inode()});
  }
}

}  // namespace

Result<Listings::Page> Listings::page_after(Inode& directory, uint64_t after) {
  const DirectoryCache* cache = cache_of(directory);
  Page page = cache != nullptr ? cache->last_page : nullptr;
  if (page && page->after <= after && after < end_of(*page).value_or(after + 1)) return page;
  return fetch(directory, after);
}

void Listings::drop_page(Inode* directory) {
  if (directory != nullptr && directory->directory) directory->directory->last_page.reset();
}

Result<Listings::Page> Listings::fetch(Inode& directory, uint64_t after) {
  wire::ReadDirectory request;
  request.set_directory(raw(directory.number));
  request.set_after(after);
  request.set_for_removal(is_removing());
  const uint64_t logged_before = directory.last_logged;
  auto page = std::make_shared<const DirectoryCache::Page>(after, TRY(path_.server.call(request)));
  if (path_.pool != nullptr) chain_files(inodes_, page->listing);
  if (request.for_removal()) removed_at_ = path_.loop.now();  // The wait was not the program's.
  DirectoryCache* cache = cache_of(directory);
  if (cache == nullptr) return page;
  if (directory.last_logged == logged_before) cache->last_page = page;
  if (request.for_removal() && cache->leased_until == after) cache->leased_until = end_of(*page);
  if (cache->listed_until != after) return page;
  for (const wire::ReadDirectory::Entry& entry : page->listing.entries()) {
    if (inodes_.find({directory.number, entry.name()}) != nullptr) continue;
    cache->uncached.insert(short_hash(entry.name()));
  }
  cache->fetched_ahead = page->listing.last();
  cache->complete = cache->complete || cache->fetched_ahead;
  cache->listed_until = end_of(*page).value_or(0);
  return page;
}

void Listings::note_removal(const Inode& directory) {
  removed_in_ = directory.number;
  const Instant now = path_.loop.now();
  removals_ = std::exchange(removed_at_, now) + kLongestPauseInStreak < now ? 1 : removals_ + 1;
}

bool Listings::is_removing() const {
  return removals_ >= kRemovalsOfAStreak && path_.loop.now() < removed_at_ + kLongestPauseInStreak;
}

// A program that does not follow a listing often takes files in the order in which they were made.
bool Listings::fetch_successors(Inode& directory, InodeNumber missed) {
  DirectoryCache* cache = directory.directory.get();
  if (cache == nullptr) return false;
  const uint64_t step = raw(missed) - raw(std::exchange(cache->last_missed, missed));
  if (step == 0) return false;
  if (cache->misses_to_sit_out > 0) {
    --cache->misses_to_sit_out;
    return false;
  }
  const bool in_order = step <= cache->successors + kFewestSuccessors;
  cache->successors =
      in_order ? std::clamp(2 * cache->successors, kFewestSuccessors, kEntriesPerPage) : 0;
  if (!in_order) return false;
  wire::ReadSuccessors request;
  request.set_directory(raw(directory.number));
  request.set_after(raw(missed) - 1);
  request.set_count(cache->successors);
  request.set_for_removal(is_removing());
  const bool fetched = path_.server.call(request).has_value();
  if (!request.for_removal()) return fetched;
  removed_at_ = path_.loop.now();
  const Inode* first = inodes_.find(missed);
  if (directory.directory && (first == nullptr || first->holding.lease < Lease::kSole)) {
    directory.directory->misses_to_sit_out = request.count();
  }
  return fetched;
}

bool Listings::fetch_for_lookups(Inode& directory) {
  if (is_removing()) return fetch_for_removals(directory);
  DirectoryCache* cache = cache_of(directory);
  if (cache == nullptr || cache->successors > 0) return false;
  const uint64_t entries = directory.entry_count;
  uint64_t patience = entries <= kSmallDirectoryEntries ? kMissesPerSmallDirectory : kMissesPerPage;
  // What was fetched did not stay, so another pass must be paid for first.
  if (cache->fetched_ahead) patience += entries / 2;
  // Of a directory that the cache cannot hold, a listing only tells which names are absent.
  if (entries > inodes_.capacity && (cache->complete || cache->absent.size() < kMissesPerPage))
    return false;
  if (++cache->misses < patience) return false;
  cache->misses = 0;
  return fetch(directory, cache->listed_until).has_value();
}

bool Listings::fetch_for_removals(Inode& directory) {
  DirectoryCache* cache = cache_of(directory);
  if (cache == nullptr || !cache->leased_until || !is_removing() || cache->successors > 0 ||
      directory.entry_count > inodes_.capacity || directory.number != removed_in_)
    return false;
  // Clients that remove side by side would only take each other's. They do better to hold nothing.
  if (directory.was_recalled(2, path_.loop.now() - kRecentRecallTime)) {
    cache->leased_until.reset();
    inodes_.release_idle_in(directory.number);
    return false;
  }
  return fetch(directory, *cache->leased_until).has_value();
}

}  // namespace sanfs::client
