#include "mds/store/page_cache.h"

namespace sanfs::mds {

PagePointer PageCache::find(Location location) {
  const auto found = index_.find(location);
  if (found == index_.end()) return nullptr;
  found->second.used = true;
  return found->second.page;
}

PagePointer PageCache::insert(Location location) {
  make_room();
  auto page = std::make_shared<Page>();
  page->location = location;
  INVARIANT(index_.emplace(location, Slot{page, by_age_.insert(by_age_.begin(), location)}).second);
  return page;
}

void PageCache::erase(Location location) {
  const auto found = index_.find(location);
  if (found == index_.end()) return;
  by_age_.erase(found->second.place);
  index_.erase(found);
  dirty_.erase(location);
}

void PageCache::erase_all_of(AgNumber ag) {
  for (auto next = by_age_.begin(); next != by_age_.end();) {
    const Location location = *next++;
    if (location.ag == ag) erase(location);
  }
}

void PageCache::make_room() {
  for (size_t unseen = 2 * size(); unseen > 0 && size() >= capacity_pages_; --unseen) {
    Slot& oldest = index_.at(by_age_.back());
    if (std::exchange(oldest.used, false) || oldest.page.use_count() > 1) {
      by_age_.splice(by_age_.begin(), by_age_, oldest.place);
    } else {
      erase(by_age_.back());
    }
  }
}

}  // namespace sanfs::mds
