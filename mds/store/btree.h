// The one B+tree. Keys have a fixed size and sort as bytes; values have any length up to a third of
// a node. A tree's root never moves: when it is full, its cells move down into a new node.
#pragma once

#include "mds/store/node.h"
#include "mds/store/transaction.h"

namespace sanfs::mds {

// Where a tree gets its nodes.
struct NodeSource {
  Result<BlockAddress> (*take)(Transaction&, AgNumber);
  Status (*give_back)(Transaction&, Location);
};

// A place in a tree. Any change to the tree ends its use.
class Cursor {
 public:
  [[nodiscard]] bool valid() const { return !path_.empty(); }
  Status next() { return step(true); }
  Status previous() { return step(false); }

  template <Packed Key>
  [[nodiscard]] const Key& key() const {
    return view_as<Key>(cell().key);
  }

  [[nodiscard]] Bytes value() const { return cell().value; }

  template <Packed Value>
  [[nodiscard]] Result<Value> value_as() const {
    if (value().size() != sizeof(Value)) return bad_record();
    return view_as<Value>(value());
  }

  [[nodiscard]] Failure bad_record() const;

 private:
  friend class BTree;

  struct Step {
    PagePointer page;
    size_t index = 0;

    [[nodiscard]] Node node() const { return Node(page->bytes); }
  };

  explicit Cursor(Transaction& transaction) : transaction_(&transaction) {}

  [[nodiscard]] Cell cell() const { return path_.back().node().cell(path_.back().index); }
  [[nodiscard]] bool is_at(Bytes key) const;
  Status step(bool forward);

  Transaction* transaction_;
  std::vector<Step> path_;  // From the root to a leaf.
};

class BTree {
 public:
  BTree(Transaction& transaction, Location root, size_t key_bytes, NodeSource source)
      : transaction_(transaction), root_(root), key_bytes_(key_bytes), source_(source) {}

  // Makes the tree empty. Tests give it small nodes, so that it grows deep.
  void format(size_t node_bytes = kBlockBytes);

  // Checks the shape and the order of the whole tree, and reports each node.
  Status check(absl::FunctionRef<void(Location)> visit_node);
  // Cuts off every node that fails the check, with all below it, and reports those that stay.
  struct Pruning {
    absl::FunctionRef<void(Location)> keep;
    absl::FunctionRef<void(const Error&)> cut;
  };
  void prune(const Pruning& report);
  // Puts in the cells of a leaf that was cut off, unless their keys are there.
  Status graft(const Node& leaf);

 protected:
  enum class Bound : uint8_t { kExactly, kAtLeast, kAtMost };

  Result<Cursor> seek(Bytes key, Bound bound);
  Status put(Cell cell);
  Status erase(Bytes key);

 private:
  friend class Cursor;
  using Path = std::vector<Cursor::Step>;

  static Result<PagePointer> fetch_child(Transaction& transaction, const Page& parent,
                                         size_t index);
  Result<PagePointer> fetch_root();
  Result<Cursor> descend(Bytes key);
  NodeEditor edit(const PagePointer& page) { return NodeEditor(transaction_.edit(page)); }
  Result<PagePointer> new_node(const NodeHeader& like, std::span<const Cell> cells);

  Status insert(Path& path, Cell cell);
  Status push_root_down(Path& path);
  Status remove(Path& path);
  Result<bool> merge_with_sibling(Cursor::Step& parent);
  Status pull_root_up(const PagePointer& root);
  bool prune_node(const PagePointer& page, Bytes lower, Bytes upper, const Pruning& report);
  Status check_node(const Page& page, Bytes lower, Bytes upper,
                    absl::FunctionRef<void(Location)> visit_node);

  Transaction& transaction_;
  Location root_;
  size_t key_bytes_;
  NodeSource source_;
};

template <Packed Key>
class Tree : public BTree {
 public:
  Tree(Transaction& transaction, Location root, NodeSource source)
      : BTree(transaction, root, sizeof(Key), source) {}

  // The cursor is not valid if there is no such record.
  Result<Cursor> find(const Key& key) { return seek(packed_bytes(key), Bound::kExactly); }
  Result<Cursor> at_least(const Key& key) { return seek(packed_bytes(key), Bound::kAtLeast); }
  Result<Cursor> at_most(const Key& key) { return seek(packed_bytes(key), Bound::kAtMost); }
  Result<Cursor> first() { return at_least(Key{}); }

  // Inserts or replaces.
  Status put(const Key& key, Bytes value = {}) { return BTree::put({packed_bytes(key), value}); }

  // The record must exist.
  Status erase(const Key& key) { return BTree::erase(packed_bytes(key)); }
};

}  // namespace sanfs::mds
