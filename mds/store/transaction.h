#pragma once

#include "mds/store/store.h"

namespace sanfs::mds {

// Sees its own edits. Unless it commits, they are undone when it ends.
class Transaction {
 public:
  // Checks what a checksum cannot, the first time that a page is used.
  using Validator = Status (*)(const Page&);

  Transaction(Transaction&&) = default;
  Transaction& operator=(Transaction&&) = delete;
  ~Transaction();

  [[nodiscard]] const MasterSuperblock& geometry() const { return store_->geometry(); }

  [[nodiscard]] uint64_t credits() const { return store_->credits; }

  // The number that this transaction will have, and the last that a checkpoint has covered.
  [[nodiscard]] Sequence sequence() const { return store_->journal_.last_sequence() + 1; }
  [[nodiscard]] Sequence checkpointed() const { return store_->journal_.tail().sequence; }
  Status wait_for_checkpoint() { return store_->try_checkpoint(); }

  // Then it is about to go offline.
  [[nodiscard]] bool is_unreadable(AgNumber ag) const {
    return store_->unreadable_ags_.contains(ag);
  }

  Result<PagePointer> fetch(Location location, Magic magic, Validator validate = nullptr);

  // A page of zeros under a new header, whatever the block held.
  PagePointer create(Location location, Magic magic);

  // Call before changing a page.
  MutableBytes edit(const PagePointer& page);

  // Has the next checkpoint write the page, though it has not changed.
  Status rewrite(Location location, Magic magic);

  template <BlockBody T>
  Result<T> read(Location location) {
    const PagePointer page = TRY(fetch(location, T::kMagic));
    return body_of<T>(page->bytes);
  }

  // The pointer lasts as long as the transaction.
  template <BlockBody T>
  Result<T*> edit(Location location) {
    const PagePointer page = TRY(fetch(location, T::kMagic));
    return &edit_body<T>(edit(page));
  }

  template <BlockBody T>
  T* create(Location location) {
    return &edit_body<T>(create(location, T::kMagic)->bytes);
  }

  Result<MasterSuperblock> master() { return read<MasterSuperblock>(kMasterLocation); }
  Result<MasterSuperblock*> edit_master() { return edit<MasterSuperblock>(kMasterLocation); }

  [[nodiscard]] bool has_edits() const { return !edits_.empty(); }
  // Never waits.
  Status commit();

 private:
  friend class Store;
  static constexpr Location kMasterLocation{kMetadataDevice, kSuperblockAddress};

  struct Edit {
    PagePointer page;
    bool from_zeros = false;
    bool was_cached = true;
  };

  Transaction(Store& store, std::unique_lock<Mutex> turn)
      : store_(&store), turn_(std::move(turn)) {}

  Store* store_;
  std::unique_lock<Mutex> turn_;
  std::vector<Edit> edits_;
};

// Runs `body(transaction)`, which returns a Result, and commits unless that is an error.
template <class Body>
auto transact(Store& store, Body body, Store::Urgency urgency = Store::Urgency::kNormal)
    -> std::invoke_result_t<Body, Transaction&> {
  Transaction transaction = TRY(store.begin(urgency));
  auto result = body(transaction);
  if (result) TRY(transaction.commit());
  return result;
}

}  // namespace sanfs::mds
