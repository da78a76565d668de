#include "mds/store/page_cache.h"

namespace sanfs::mds {

PagePointer PageCache::find(Location location) {
  const auto found = index_.find(location);
  if (found == index_.end()) return nullptr;
  by_use_.splice(by_use_.begin(), by_use_, found->second);
  return by_use_.front();
}

PagePointer PageCache::insert(Location location) {
  make_room();
  by_use_.push_front(std::make_shared<Page>());
  by_use_.front()->location = location;
  INVARIANT(index_.emplace(location, by_use_.begin()).second);
  return by_use_.front();
}

void PageCache::erase(Location location) {
  const auto found = index_.find(location);
  if (found == index_.end()) return;
  by_use_.erase(found->second);
  index_.erase(found);
  dirty_.erase(location);
}

void PageCache::erase_all_of(AgNumber ag) {
  for (auto page = by_use_.begin(); page != by_use_.end();) {
    const Location location = (*page++)->location;
    if (location.ag == ag) erase(location);
  }
}

void PageCache::make_room() {
  for (size_t unseen = size(); unseen > 0 && size() >= capacity_pages_; --unseen) {
    if (by_use_.back().use_count() == 1) {
      erase(by_use_.back()->location);
    } else {
      by_use_.splice(by_use_.begin(), by_use_, std::prev(by_use_.end()));
    }
  }
}

}  // namespace sanfs::mds
