#include "mds/store/node.h"

#include <cstring>

namespace sanfs::mds {
namespace {

using Length = Big<uint16_t>;

}  // namespace

int compare_keys(Bytes left, Bytes right) {
  using Word = Big<uint64_t>;
  size_t at = 0;
  for (; at + sizeof(Word) <= left.size(); at += sizeof(Word)) {
    const uint64_t one = view_as<Word>(left.subspan(at));
    const uint64_t other = view_as<Word>(right.subspan(at));
    if (one != other) return one < other ? -1 : 1;
  }
  for (; at < left.size(); ++at) {
    if (left[at] != right[at]) return left[at] < right[at] ? -1 : 1;
  }
  return 0;
}

Status Node::validate(const Page& page) {
  const Node node(page.bytes);
  const NodeHeader& header = node.header();
  const auto malformed = [&] { return damaged(page.location, "it is not a well-formed node"); };
  if (header.end > kBlockBytes || header.cells_start > header.end ||
      kOffsetsStart + (node.count() * sizeof(Length)) > header.cells_start ||
      (!node.is_leaf() && node.count() == 0)) {
    return malformed();
  }
  size_t live_bytes = 0;
  for (const size_t offset : node.offsets()) {
    const size_t value_at = offset + header.key_bytes + sizeof(Length);
    if (offset < header.cells_start || value_at > header.end) return malformed();
    const size_t length = view_as<Length>(Bytes(page.bytes).subspan(value_at - sizeof(Length)));
    if (value_at + length > header.end) return malformed();
    if (!node.is_leaf() && length != sizeof(BlockAddress)) return malformed();
    const size_t stored_bytes = header.key_bytes + length + (2 * sizeof(Length));
    if (stored_bytes > node.capacity_bytes() / 3) return malformed();
    live_bytes += stored_bytes;
  }
  const size_t most_bytes = header.end - header.cells_start + (node.count() * sizeof(Length));
  if (live_bytes != node.live_bytes() || live_bytes > most_bytes) return malformed();
  return {};
}

std::span<const Length> Node::offsets() const {
  return {reinterpret_cast<const Length*>(&block_[kOffsetsStart]), count()};
}

Bytes Node::key(size_t index) const { return block_.subspan(offsets()[index], header().key_bytes); }

Cell Node::cell(size_t index) const {
  const Bytes rest = block_.subspan(size_t{offsets()[index]} + header().key_bytes);
  return {key(index), rest.subspan(sizeof(Length), view_as<Length>(rest))};
}

std::vector<Cell> Node::cells() const {
  std::vector<Cell> all(count());
  for (size_t index = 0; index < all.size(); ++index) all[index] = cell(index);
  return all;
}

BlockAddress Node::child(size_t index) const {
  return view_as<Big<BlockAddress>>(cell(index).value);
}

size_t Node::search(Bytes key) const {
  const bool leaf = is_leaf();
  const auto all = offsets();
  const auto after = std::partition_point(all.begin() + (leaf ? 0 : 1), all.end(), [&](size_t at) {
    const int order = compare_keys(block_.subspan(at, key.size()), key);
    return leaf ? order < 0 : order <= 0;
  });
  return (after - all.begin()) - (leaf ? 0 : 1);
}

void NodeEditor::fill(const NodeHeader& like, std::span<const Cell> cells) {
  edit_header() = {.root = like.root,
                   .level = like.level,
                   .key_bytes = like.key_bytes,
                   .cells_start = like.end,
                   .end = like.end};
  for (const Cell& cell : cells) place(count(), cell);
}

void NodeEditor::insert(size_t index, Cell cell) {
  if (kOffsetsStart + (count() * sizeof(Length)) + cell.stored_bytes() > header().cells_start) {
    PageBytes copy;
    std::ranges::copy(block_, copy.begin());
    fill(Node(copy).header(), Node(copy).cells());
  }
  place(index, cell);
}

void NodeEditor::place(size_t index, Cell cell) {
  INVARIANT(has_room_for(cell));
  NodeHeader& header = edit_header();
  header.cells_start -= cell.stored_bytes() - sizeof(Length);
  auto out = std::ranges::copy(cell.key, block_.begin() + header.cells_start).out;
  out = std::ranges::copy(packed_bytes(Length(cell.value.size())), out).out;
  std::ranges::copy(cell.value, out);
  std::memmove(offset_at(index + 1), offset_at(index), (count() - index) * sizeof(Length));
  std::memcpy(offset_at(index), &header.cells_start, sizeof(Length));
  header.count += 1;
  header.live_bytes += cell.stored_bytes();
}

void NodeEditor::erase(size_t index) {
  NodeHeader& header = edit_header();
  const size_t stored_bytes = cell(index).stored_bytes();
  if (offsets()[index] == header.cells_start) header.cells_start += stored_bytes - sizeof(Length);
  header.live_bytes -= stored_bytes;
  header.count -= 1;
  std::memmove(offset_at(index), offset_at(index + 1), (count() - index) * sizeof(Length));
}

void NodeEditor::overwrite(size_t index, Bytes value) {
  const size_t at = offsets()[index] + header().key_bytes + sizeof(Length);
  std::ranges::copy(value, block_.subspan(at).begin());
}

}  // namespace sanfs::mds
