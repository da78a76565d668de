// The inodes and names that this client may cache. The server's updates fill it, in the order in
// which they arrive. An inode that nothing pins is let go a little later, and its lease with it.
#pragma once

#include <deque>
#include <unordered_map>

#include "client/core/change_log.h"
#include "client/core/inode.h"

namespace sanfs::client {

class InodeTable;

// Keeps an inode in the table.
class Pin {
 public:
  Pin() = default;
  Pin(InodeTable& table, Inode& inode) : table_(&table), inode_(&inode) { ++inode.pins; }
  Pin(Pin&& other) noexcept : table_(other.table_), inode_(std::exchange(other.inode_, nullptr)) {}
  Pin& operator=(Pin&& other) noexcept {
    std::swap(table_, other.table_);
    std::swap(inode_, other.inode_);
    return *this;
  }
  ~Pin();

  explicit operator bool() const { return inode_ != nullptr; }
  Inode& operator*() const { return *inode_; }
  Inode* operator->() const { return inode_; }

 private:
  InodeTable* table_ = nullptr;
  Inode* inode_ = nullptr;
};

class InodeTable {
 public:
  static constexpr size_t kDefaultCapacity = 131072;

  InodeTable(DataPath& path, ChangeLog& log);

  // Past this many, the inodes that have been idle longest go at once.
  size_t capacity = kDefaultCapacity;
  // Lowers that for a while.
  void shed(size_t keep);
  [[nodiscard]] size_t size() const { return inodes_.size(); }

  // Null if it is not here.
  Inode* find(InodeNumber number);
  Inode* find(const Name& name);

  Pin pin(Inode& inode) { return {*this, inode}; }

  // An inode that the server has just described.
  Result<Pin> pin_described(InodeNumber number);

  [[nodiscard]] bool is_absent(const Inode& directory, const std::string& name) const;

  void apply(const wire::Update& update);

  // For the changes that this client makes by itself.
  Pin add_new(InodeNumber number, const Attributes& attributes, const Striping& striping,
              const Name& name);
  void bind(const Name& name, Inode& inode);
  void note_absent(const Name& name);

  // Drops what `limit` does not allow. The inode's data must have settled. Returns the
  // masters that may go back to the manager, if that is done before the caller waits.
  std::vector<Master> reduce(Inode& inode, const Limit& limit);

  // Tells the server what is held, in answer to the recall that has `ticket`, if any.
  void report_holding(const Inode& inode, uint64_t ticket, std::span<const Master> masters = {});

  // Visits every inode, in no order, and must not wait.
  void for_each(absl::FunctionRef<void(Inode&)> visit);

  // Lets go at once of the inodes that have no name and no pin, so that their space is freed.
  void release_unwanted();
  void release_idle_in(InodeNumber directory);

 private:
  friend class Pin;

  struct NameHash {
    size_t operator()(const Name& name) const {
      return std::hash<std::string>()(name.name) ^ raw(name.directory);
    }
  };

  void apply(const wire::Update::Inode& state, uint64_t applied);
  void take_grant(Inode& inode, const wire::Update::Inode& state);
  void start_contents(Inode& inode, const wire::Layout& layout, bool afresh);
  [[nodiscard]] bool is_ahead_of(InodeNumber number, uint64_t applied);
  DirectoryCache* cache_of(InodeNumber directory);
  void unbind(const Name& name);
  void on_idle(Inode& inode);
  void let_go_later(Inode& inode);
  [[nodiscard]] bool is_overfull() const;
  void release_idle();
  [[nodiscard]] bool is_at_rest(const Inode& inode) const;
  void evict(Inode& inode);

  DataPath& path_;
  ChangeLog& log_;
  std::unordered_map<InodeNumber, Inode> inodes_;
  std::unordered_map<Name, Inode*, NameHash> names_;
  std::deque<std::pair<Instant, InodeNumber>> idle_;  // Oldest first. Some are in use again.
  std::deque<InodeNumber> unwanted_;
  size_t allowance_ = 0;
  Instant allowance_ends_;
  Mutex releasing_;
  Chore releaser_;
};

}  // namespace sanfs::client
