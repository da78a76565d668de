#pragma once

#include <list>
#include <map>
#include <memory>

#include "common/base/flat_hash.h"
#include "common/format/block.h"

namespace sanfs::mds {

using PageBytes = std::array<std::byte, kBlockBytes>;

// A metadata block in memory.
struct Page {
  Location location;
  PageBytes bytes{};
  bool verified = false;
  std::unique_ptr<PageBytes> committed;  // Its last committed state, while a transaction edits it.

  [[nodiscard]] const PageBytes& committed_bytes() const { return committed ? *committed : bytes; }
};

// A page stays in the cache while anyone holds a pointer to it.
using PagePointer = std::shared_ptr<Page>;

// Holds every dirty page, and as many recently used clean ones as fit in `capacity_pages`.
class PageCache {
 public:
  explicit PageCache(size_t capacity_pages) : capacity_pages_(capacity_pages) {}

  [[nodiscard]] size_t capacity() const { return capacity_pages_; }
  [[nodiscard]] size_t size() const { return index_.size(); }

  // Null if it is not here.
  PagePointer find(Location location);
  PagePointer insert(Location location);
  void erase(Location location);
  void erase_all_of(AgNumber ag);

  [[nodiscard]] const std::map<Location, PagePointer>& dirty() const { return dirty_; }
  void mark_dirty(const PagePointer& page) { dirty_.try_emplace(page->location, page); }
  void mark_clean(Location location) { dirty_.erase(location); }

 private:
  struct Hash {
    size_t operator()(Location location) const {
      return absl::Hash<uint64_t>()(location.block.value ^ (uint64_t{raw(location.ag)} << 40));
    }
  };
  struct Slot {
    PagePointer page;
    std::list<Location>::iterator place;
    bool used = false;
  };

  void make_room();

  size_t capacity_pages_;
  std::list<Location> by_age_;  // The newest first. One that was used gets another round.
  absl::flat_hash_map<Location, Slot, Hash> index_;
  std::map<Location, PagePointer> dirty_;
};

}  // namespace sanfs::mds
