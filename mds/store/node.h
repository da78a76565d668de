// One node of a B+tree: sorted cells in a page. NodeHeader describes the layout.
#pragma once

#include "common/format/records.h"
#include "mds/store/page_cache.h"

namespace sanfs::mds {

struct Cell {
  Bytes key;
  Bytes value;

  // With its length and its offset.
  [[nodiscard]] size_t stored_bytes() const {
    return key.size() + value.size() + (2 * sizeof(uint16_t));
  }
};

int compare_keys(Bytes left, Bytes right);

class Node {
 public:
  static constexpr size_t kOffsetsStart = sizeof(BlockHeader) + sizeof(NodeHeader);

  explicit Node(Bytes block) : block_(block) {}

  // Every offset and length stays within the block, so the other methods need not check.
  static Status validate(const Page& page);

  [[nodiscard]] const NodeHeader& header() const { return body_of<NodeHeader>(block_); }
  [[nodiscard]] size_t count() const { return header().count; }
  [[nodiscard]] bool is_leaf() const { return header().level == 0; }
  [[nodiscard]] size_t capacity_bytes() const { return header().end - kOffsetsStart; }
  [[nodiscard]] size_t live_bytes() const { return header().live_bytes; }

  [[nodiscard]] Bytes key(size_t index) const;
  [[nodiscard]] Cell cell(size_t index) const;
  [[nodiscard]] std::vector<Cell> cells() const;
  [[nodiscard]] BlockAddress child(size_t index) const;

  // In a leaf, the first cell not less than `key`. Above, the child that would hold it.
  [[nodiscard]] size_t search(Bytes key) const;

 protected:
  [[nodiscard]] std::span<const Big<uint16_t>> offsets() const;

 private:
  Bytes block_;
};

// Moves as few bytes as it can, since those are what the journal records.
class NodeEditor : public Node {
 public:
  explicit NodeEditor(MutableBytes block) : Node(block), block_(block) {}

  // `cells` must not point into this node.
  void fill(const NodeHeader& like, std::span<const Cell> cells);

  [[nodiscard]] bool has_room_for(Cell cell) const {
    return live_bytes() + cell.stored_bytes() <= capacity_bytes();
  }
  void insert(size_t index, Cell cell);
  void erase(size_t index);

  // With a value of the same length.
  void overwrite(size_t index, Bytes value);

 private:
  NodeHeader& edit_header() { return edit_body<NodeHeader>(block_); }
  std::byte* offset_at(size_t index) { return &block_[kOffsetsStart] + (index * sizeof(uint16_t)); }
  void place(size_t index, Cell cell);

  MutableBytes block_;
};

}  // namespace sanfs::mds
