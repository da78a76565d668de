#pragma once

#include <map>

#include "common/base/few.h"
#include "common/base/units.h"

namespace sanfs {

// The value of a RangeMap that is only a set.
struct Present {
  constexpr Present operator+(uint64_t /*distance*/) const { return {}; }
  constexpr bool operator==(const Present&) const = default;
};

// Maps disjoint ranges of P to values that advance with the position: if position `p` has value
// `v`, then `p + n` in the same range has `v + n`. Neighbours that continue each other merge.
template <class P, class V = Present>
class RangeMap {
 public:
  struct Piece {
    Range<P> range;
    V value;
  };

  [[nodiscard]] bool empty() const { return pieces_.empty(); }
  [[nodiscard]] size_t count() const { return pieces_.size(); }
  [[nodiscard]] uint64_t total_length() const { return total_length_; }

  // From the start of the first piece to the end of the last.
  [[nodiscard]] Range<P> span() const {
    if (empty()) return {};
    return {pieces_.begin()->first, pieces_.rbegin()->second.range.end};
  }

  void clear() { *this = {}; }

  void assign(Range<P> range, V value = {}) {
    if (range.empty()) return;
    erase(range);
    total_length_ += range.length();
    const auto piece = pieces_.emplace(range.begin, Piece{range, std::move(value)}).first;
    absorb_next(piece);
    if (piece != pieces_.begin()) absorb_next(std::prev(piece));
  }

  void erase(Range<P> range) {
    if (range.empty()) return;
    const auto first = split_at(range.begin);
    const auto last = split_at(range.end);
    for (auto piece = first; piece != last; ++piece) total_length_ -= piece->second.range.length();
    pieces_.erase(first, last);
  }

  // What lies within `range`, cut to it.
  [[nodiscard]] Few<Piece> find(Range<P> range = Range<P>::all()) const {
    Few<Piece> found;
    if (range.empty()) return found;
    for (auto at = first_ending_after(range.begin); at != pieces_.end() && at->first < range.end;
         ++at) {
      const Range<P> part = at->second.range.intersect(range);
      found.push_back({part, at->second.value + (part.begin - at->first)});
    }
    return found;
  }

  Few<Piece> extract(Range<P> range = Range<P>::all()) {
    auto found = find(range);
    erase(range);
    return found;
  }

  // The parts of `range` that have no value.
  [[nodiscard]] Few<Range<P>> gaps(Range<P> range) const {
    Few<Range<P>> found;
    for (auto at = first_ending_after(range.begin); at != pieces_.end() && at->first < range.end;
         ++at) {
      if (range.begin < at->first) found.push_back({range.begin, at->first});
      range.begin = at->second.range.end;
    }
    if (!range.empty()) found.push_back(range);
    return found;
  }

  [[nodiscard]] bool overlaps(Range<P> range) const {
    return !range.empty() && gap_around(range.begin).end < range.end;
  }

  [[nodiscard]] bool covers(Range<P> range) const {
    while (!range.empty()) {
      const Range<P> piece = piece_around(range.begin);
      if (piece.empty()) return false;
      range.begin = piece.end;
    }
    return true;
  }

  // The whole piece in which `position` lies. Empty if it has no value.
  [[nodiscard]] Range<P> piece_around(P position) const {
    const auto piece = first_ending_after(position);
    if (piece == pieces_.end() || position < piece->first) return {position, position};
    return piece->second.range;
  }

  // The whole gap in which `position` lies. Empty if it has a value.
  [[nodiscard]] Range<P> gap_around(P position) const {
    const auto next = first_ending_after(position);
    if (next != pieces_.end() && next->first <= position) return {position, position};
    Range<P> gap = Range<P>::all();
    if (next != pieces_.end()) gap.end = next->first;
    if (next != pieces_.begin()) gap.begin = std::prev(next)->second.range.end;
    return gap;
  }

 private:
  using Pieces = std::map<P, Piece>;

  [[nodiscard]] Pieces::const_iterator first_ending_after(P position) const {
    const auto next = pieces_.upper_bound(position);
    const bool inside = next != pieces_.begin() && position < std::prev(next)->second.range.end;
    return inside ? std::prev(next) : next;
  }

  // Returns the first piece at or after `position`, having cut any that straddles it.
  Pieces::iterator split_at(P position) {
    const auto next = pieces_.lower_bound(position);
    if (next == pieces_.begin()) return next;
    Piece& left = std::prev(next)->second;
    if (left.range.end <= position) return next;
    Piece right{{position, left.range.end}, left.value + (position - left.range.begin)};
    left.range.end = position;
    return pieces_.emplace_hint(next, position, std::move(right));
  }

  void absorb_next(Pieces::iterator piece) {
    const auto next = std::next(piece);
    Piece& left = piece->second;
    if (next == pieces_.end() || next->first != left.range.end) return;
    if (left.value + left.range.length() != next->second.value) return;
    left.range.end = next->second.range.end;
    pieces_.erase(next);
  }

  Pieces pieces_;
  uint64_t total_length_ = 0;
};

using ByteRanges = RangeMap<FileOffset>;

}  // namespace sanfs
