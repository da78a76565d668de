#pragma once

// Which client holds what of each inode. There may be millions, nearly all of them whole and
// undisputed, so those take few bytes each.

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <boost/range/iterator_range_core.hpp>
#include <map>
#include <memory>
#include <vector>

#include "common/format/attributes.h"
#include "common/protocol/lease.h"

namespace sanfs::mds {

class Holder {
 public:
  // What a holder has only once another client has wanted the inode too.
  struct Rivalry {
    uint64_t asked = 0;  // The tickets of its last recall, and of the last that it has answered.
    uint64_t answered = 0;
    Progress progress;
    std::vector<uint32_t> added_names;  // By others, since its last grant.
  };

  [[nodiscard]] const Holding& holding() const { return *holding_; }
  void hold(Holding holding);
  [[nodiscard]] bool is_writer() const { return !holding_->writable.empty(); }

  [[nodiscard]] const Rivalry& rivalry() const;
  Rivalry& edit_rivalry();

  uint64_t serial = 0;  // Of its last grant.

 private:
  static std::shared_ptr<const Holding> share(Holding holding);

  std::shared_ptr<const Holding> holding_ = share({});
  std::unique_ptr<Rivalry> rivalry_;
};

// A reference to a holder lasts until another is added or erased.
class Holders {
 public:
  // With the room that the trees and the allocator leave free.
  static constexpr size_t kBytesEach = 192;

  struct Key {
    InodeNumber inode{};
    ClientId client{};
    auto operator<=>(const Key&) const = default;
  };

  using Map = absl::btree_map<Key, Holder>;

  [[nodiscard]] size_t size() const { return holders_.size(); }
  [[nodiscard]] boost::iterator_range<Map::iterator> of(InodeNumber inode);
  [[nodiscard]] boost::iterator_range<Map::const_iterator> of(InodeNumber inode) const;
  // Null if there is none.
  [[nodiscard]] Holder* find(Key key);
  [[nodiscard]] const Holder* find(Key key) const;

  Holder& add(Key key);
  void erase(Key key);

  [[nodiscard]] bool has(ClientId client) const { return by_client_.contains(client); }
  [[nodiscard]] std::vector<InodeNumber> inodes_of(ClientId client) const;
  // The clients that must come down to `each` for all of them together to hold at most `total`.
  struct Cut {
    size_t each = 0;
    std::vector<ClientId> clients;
  };
  [[nodiscard]] Cut cut_to(size_t total) const;

 private:
  Map holders_;
  std::map<ClientId, absl::btree_set<InodeNumber>> by_client_;
};

}  // namespace sanfs::mds
