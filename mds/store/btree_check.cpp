#include "mds/store/btree.h"

namespace sanfs::mds {
namespace {

// Every key below `page` must be at least `lower` and less than `upper`. Empty bounds are open.
Status check_order(const Page& page, Bytes lower, Bytes upper) {
  const Node node(page.bytes);
  const size_t first_key = node.is_leaf() ? 0 : 1;
  for (size_t index = first_key; index < node.count(); ++index) {
    const Bytes key = node.key(index);
    const bool in_order = index > first_key ? compare_keys(node.key(index - 1), key) < 0
                                            : lower.empty() || compare_keys(lower, key) <= 0;
    if (!in_order || (!upper.empty() && compare_keys(key, upper) >= 0)) {
      return damaged(page.location, "its keys are out of order");
    }
  }
  return {};
}

std::pair<Bytes, Bytes> bounds_of_child(const Node& node, size_t index, Bytes lower, Bytes upper) {
  return {index == 0 ? lower : node.key(index),
          index + 1 == node.count() ? upper : node.key(index + 1)};
}

}  // namespace

Status BTree::check(absl::FunctionRef<void(Location)> visit_node) {
  const PagePointer root = TRY(fetch_root());
  return check_node(*root, {}, {}, visit_node);
}

Status BTree::check_node(const Page& page, Bytes lower, Bytes upper,
                         absl::FunctionRef<void(Location)> visit_node) {
  visit_node(page.location);
  TRY(check_order(page, lower, upper));
  const Node node(page.bytes);
  for (size_t index = 0; index < node.count() && !node.is_leaf(); ++index) {
    const PagePointer child = TRY(fetch_child(transaction_, page, index));
    const auto [from, to] = bounds_of_child(node, index, lower, upper);
    TRY(check_node(*child, from, to, visit_node));
  }
  return {};
}

void BTree::prune(const Pruning& report) {
  auto root = fetch_root();
  if (root && Node((*root)->bytes).header().end != kBlockBytes)
    root = damaged(root_, "it is short");
  if (!root) report.cut(root.error());
  if (root && prune_node(*root, {}, {}, report)) return;
  format();
  report.keep(root_);
}

// False if nothing is left of it.
bool BTree::prune_node(const PagePointer& page, Bytes lower, Bytes upper, const Pruning& report) {
  if (const Status ordered = check_order(*page, lower, upper); !ordered) {
    report.cut(ordered.error());
    return false;
  }
  const PageBytes before = page->bytes;
  const Node node(before);
  for (size_t index = node.is_leaf() ? 0 : node.count(); index-- > 0;) {
    const auto child = fetch_child(transaction_, *page, index);
    const auto [from, to] = bounds_of_child(node, index, lower, upper);
    if (!child) report.cut(child.error());
    if (!child || !prune_node(*child, from, to, report)) edit(page).erase(index);
  }
  const bool stays = node.is_leaf() || Node(page->bytes).count() > 0;
  if (stays) report.keep(page->location);
  return stays;
}

Status BTree::graft(const Node& leaf) {
  if (leaf.header().key_bytes != key_bytes_) return {};
  for (const Cell& cell : leaf.cells()) {
    if (!TRY(seek(cell.key, Bound::kExactly)).valid()) TRY(put(cell));
  }
  return {};
}

}  // namespace sanfs::mds
