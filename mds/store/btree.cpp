#include "mds/store/btree.h"

namespace sanfs::mds {
namespace {

// How many of `cells` stay in the left node. Keys that only ever rise leave full nodes behind.
size_t split_point(std::span<const Cell> cells, bool appending) {
  if (appending) return cells.size() - 1;
  size_t total_bytes = 0;
  for (const Cell& cell : cells) total_bytes += cell.stored_bytes();
  size_t count = 0;
  for (size_t bytes = 0; bytes + (cells[count].stored_bytes() / 2) < total_bytes / 2; ++count) {
    bytes += cells[count].stored_bytes();
  }
  return std::clamp<size_t>(count, 1, cells.size() - 1);
}

}  // namespace

Failure Cursor::bad_record() const {
  return damaged(path_.back().page->location, "it holds a malformed record");
}

bool Cursor::is_at(Bytes key) const {
  const Step& leaf = path_.back();
  return leaf.index < leaf.node().count() && compare_keys(leaf.node().key(leaf.index), key) == 0;
}

Status Cursor::step(bool forward) {
  const auto at_edge = [&](const Step& step) {
    return forward ? step.index + 1 >= step.node().count() : step.index == 0;
  };
  while (valid() && at_edge(path_.back())) path_.pop_back();
  if (!valid()) return {};
  path_.back().index += forward ? 1 : -1;
  while (!path_.back().node().is_leaf()) {
    PagePointer child =
        TRY(BTree::fetch_child(*transaction_, *path_.back().page, path_.back().index));
    const size_t index = forward ? 0 : Node(child->bytes).count() - 1;
    path_.push_back({std::move(child), index});
  }
  return {};
}

void BTree::format(size_t node_bytes) {
  NodeEditor(transaction_.create(root_, NodeHeader::kMagic)->bytes)
      .fill({.root = root_.block, .key_bytes = key_bytes_, .end = node_bytes}, {});
}

Result<PagePointer> BTree::fetch_root() {
  PagePointer page = TRY(transaction_.fetch(root_, NodeHeader::kMagic, Node::validate));
  const NodeHeader header = Node(page->bytes).header();
  if (header.root.get() != root_.block || header.key_bytes != key_bytes_) {
    return damaged(root_, "it is not the root of its tree");
  }
  return page;
}

Result<PagePointer> BTree::fetch_child(Transaction& transaction, const Page& parent, size_t index) {
  const NodeHeader above = Node(parent.bytes).header();
  const Location location{parent.location.ag, Node(parent.bytes).child(index)};
  PagePointer page = TRY(transaction.fetch(location, NodeHeader::kMagic, Node::validate));
  const NodeHeader header = Node(page->bytes).header();
  if (header.root.get() != above.root.get() || header.level + 1 != above.level ||
      header.key_bytes != above.key_bytes || header.end != above.end || header.count == 0) {
    return damaged(location, "it does not belong under " + describe(parent.location));
  }
  return page;
}

// The leaf's index is where `key` is or would go, which may be past its last cell.
Result<Cursor> BTree::descend(Bytes key) {
  constexpr size_t kUsualDepth = 6;
  Cursor cursor(transaction_);
  cursor.path_.reserve(kUsualDepth);
  for (PagePointer page = TRY(fetch_root());;) {
    const Node node(page->bytes);
    const size_t index = node.search(key);
    cursor.path_.push_back({std::move(page), index});
    if (node.is_leaf()) return cursor;
    page = TRY(fetch_child(transaction_, *cursor.path_.back().page, index));
  }
}

Result<Cursor> BTree::seek(Bytes key, Bound bound) {
  Cursor cursor = TRY(descend(key));
  if (cursor.is_at(key)) return cursor;
  if (bound == Bound::kExactly) {
    cursor.path_.clear();
  } else if (bound == Bound::kAtMost) {
    TRY(cursor.previous());
  } else if (cursor.path_.back().index == cursor.path_.back().node().count()) {
    TRY(cursor.next());
  }
  return cursor;
}

Status BTree::put(Cell cell) {
  Cursor cursor = TRY(descend(cell.key));
  const auto& [page, index] = cursor.path_.back();
  if (cell.stored_bytes() > Node(page->bytes).capacity_bytes() / 3) {
    return damaged(page->location, "it is too short for its records");
  }
  if (cursor.is_at(cell.key)) {
    if (cursor.value().size() == cell.value.size()) {
      edit(page).overwrite(index, cell.value);
      return {};
    }
    edit(page).erase(index);
  }
  return insert(cursor.path_, cell);
}

Result<PagePointer> BTree::new_node(const NodeHeader& like, std::span<const Cell> cells) {
  const BlockAddress block = TRY(source_.take(transaction_, root_.ag));
  PagePointer page = transaction_.create({root_.ag, block}, NodeHeader::kMagic);
  NodeEditor(page->bytes).fill(like, cells);
  return page;
}

// Puts `cell` at the end of `path`, splitting that node and its ancestors as needed.
Status BTree::insert(Path& path, Cell cell) {
  if (NodeEditor node = edit(path.back().page); node.has_room_for(cell)) {
    node.insert(path.back().index, cell);
    return {};
  }
  if (path.size() == 1) TRY(push_root_down(path));
  const auto [page, index] = path.back();
  path.pop_back();

  const PageBytes copy = page->bytes;
  const Node full(copy);
  std::vector<Cell> cells = full.cells();
  cells.insert(cells.begin() + static_cast<ptrdiff_t>(index), cell);
  const bool appending = index == full.count() && std::ranges::all_of(path, [](const auto& step) {
                           return step.index + 1 == step.node().count();
                         });
  const size_t kept = split_point(cells, appending);
  const PagePointer right = TRY(new_node(full.header(), std::span(cells).subspan(kept)));
  if (!appending) edit(page).fill(full.header(), std::span(cells).first(kept));

  ++path.back().index;
  return insert(path, {cells[kept].key, packed_bytes(Big<BlockAddress>(right->location.block))});
}

Status BTree::push_root_down(Path& path) {
  const auto [root, index] = path.front();
  NodeHeader header = Node(root->bytes).header();
  const PagePointer child = TRY(new_node(header, Node(root->bytes).cells()));
  const Big<BlockAddress> address = child->location.block;
  const Cell only{Node(child->bytes).key(0), packed_bytes(address)};
  header.level += 1;
  edit(root).fill(header, {&only, 1});
  path = {{root, 0}, {child, index}};
  return {};
}

Status BTree::erase(Bytes key) {
  Cursor cursor = TRY(descend(key));
  if (!cursor.is_at(key)) return damaged(cursor.path_.back().page->location, "a record is missing");
  return remove(cursor.path_);
}

// Erases the cell at the end of `path`. A node that this leaves empty or thin goes the same way.
Status BTree::remove(Path& path) {
  const auto [page, index] = path.back();
  path.pop_back();
  NodeEditor node = edit(page);
  node.erase(index);
  if (path.empty()) return pull_root_up(page);
  if (node.count() == 0) {
    TRY(source_.give_back(transaction_, page->location));
    return remove(path);
  }
  if (node.live_bytes() > node.capacity_bytes() / 3) return {};
  const bool merged = TRY(merge_with_sibling(path.back()));
  return merged ? remove(path) : Status();
}

// If it merges two children, leaves `parent` at the one that is no longer needed.
Result<bool> BTree::merge_with_sibling(Cursor::Step& parent) {
  if (parent.node().count() < 2) return false;
  const size_t right_index = std::max<size_t>(parent.index, 1);
  const PagePointer left = TRY(fetch_child(transaction_, *parent.page, right_index - 1));
  const PagePointer right = TRY(fetch_child(transaction_, *parent.page, right_index));
  const Node from(right->bytes);
  if (Node(left->bytes).live_bytes() + from.live_bytes() > from.capacity_bytes() * 7 / 8) {
    return false;
  }
  std::vector<Cell> cells = from.cells();
  if (!from.is_leaf()) cells.front().key = parent.node().key(right_index);
  NodeEditor into = edit(left);
  for (const Cell& cell : cells) into.insert(into.count(), cell);
  TRY(source_.give_back(transaction_, right->location));
  parent.index = right_index;
  return true;
}

Status BTree::pull_root_up(const PagePointer& root) {
  while (!Node(root->bytes).is_leaf() && Node(root->bytes).count() == 1) {
    const PagePointer child = TRY(fetch_child(transaction_, *root, 0));
    edit(root).fill(Node(child->bytes).header(), Node(child->bytes).cells());
    TRY(source_.give_back(transaction_, child->location));
  }
  return {};
}

}  // namespace sanfs::mds
