#include "mds/leases/holders.h"

#include <algorithm>

namespace sanfs::mds {
namespace {

template <class Map>
auto range_of(Map& holders, InodeNumber inode) {
  const auto first = holders.lower_bound(Holders::Key{inode});
  auto last = first;
  while (last != holders.end() && last->first.inode == inode) ++last;
  return boost::make_iterator_range(first, last);
}

}  // namespace

// Those that hold all of a file or none of it come in a few kinds, each of which is kept once.
std::shared_ptr<const Holding> Holder::share(Holding holding) {
  thread_local std::map<std::tuple<Lease, bool, bool>, std::shared_ptr<const Holding>> kinds;
  for (const ByteRanges* ranges : {&holding.readable, &holding.writable}) {
    if (!ranges->empty() && !ranges->covers(ByteRange::all())) {
      return std::make_shared<const Holding>(std::move(holding));
    }
  }
  auto& kind = kinds[{holding.lease, holding.readable.empty(), holding.writable.empty()}];
  if (!kind) kind = std::make_shared<const Holding>(std::move(holding));
  return kind;
}

void Holder::hold(Holding holding) { holding_ = share(std::move(holding)); }

const Holder::Rivalry& Holder::rivalry() const {
  static const Rivalry none;
  return rivalry_ ? *rivalry_ : none;
}

Holder::Rivalry& Holder::edit_rivalry() {
  if (!rivalry_) rivalry_ = std::make_unique<Rivalry>();
  return *rivalry_;
}

boost::iterator_range<Holders::Map::iterator> Holders::of(InodeNumber inode) {
  return range_of(holders_, inode);
}

boost::iterator_range<Holders::Map::const_iterator> Holders::of(InodeNumber inode) const {
  return range_of(holders_, inode);
}

Holder* Holders::find(Key key) { return const_cast<Holder*>(std::as_const(*this).find(key)); }

const Holder* Holders::find(Key key) const {
  const auto found = holders_.find(key);
  return found == holders_.end() ? nullptr : &found->second;
}

Holder& Holders::add(Key key) {
  const auto [holder, is_new] = holders_.try_emplace(key);
  if (is_new) by_client_[key.client].insert(key.inode);
  return holder->second;
}

void Holders::erase(Key key) {
  holders_.erase(key);
  const auto held = by_client_.find(key.client);
  held->second.erase(key.inode);
  if (held->second.empty()) by_client_.erase(held);
}

std::vector<InodeNumber> Holders::inodes_of(ClientId client) const {
  const auto held = by_client_.find(client);
  if (held == by_client_.end()) return {};
  return {held->second.begin(), held->second.end()};
}

// What a modest client leaves of an equal share goes to the others.
Holders::Cut Holders::cut_to(size_t total) const {
  std::multimap<size_t, ClientId> by_count;
  for (const auto& [client, held] : by_client_) by_count.emplace(held.size(), client);
  while (!by_count.empty() && by_count.begin()->first <= total / by_count.size()) {
    total -= by_count.extract(by_count.begin()).key();
  }
  Cut cut{total / std::max<size_t>(by_count.size(), 1)};
  for (const auto& [count, client] : by_count) cut.clients.push_back(client);
  return cut;
}

}  // namespace sanfs::mds
