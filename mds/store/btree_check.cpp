#include "mds/store/btree.h"

namespace sanfs::mds {

Status BTree::check(absl::FunctionRef<void(Location)> visit_node) {
  const PagePointer root = TRY(fetch_root());
  return check_node(*root, {}, {}, visit_node);
}

// Every key below `page` must be at least `lower` and less than `upper`. Empty bounds are open.
Status BTree::check_node(const Page& page, Bytes lower, Bytes upper,
                         absl::FunctionRef<void(Location)> visit_node) {
  visit_node(page.location);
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
  if (node.is_leaf()) return {};
  for (size_t index = 0; index < node.count(); ++index) {
    const PagePointer child = TRY(fetch_child(transaction_, page, index));
    TRY(check_node(*child, index == 0 ? lower : node.key(index),
                   index + 1 == node.count() ? upper : node.key(index + 1), visit_node));
  }
  return {};
}

}  // namespace sanfs::mds
