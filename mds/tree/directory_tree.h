// The namespace. An inode with one name keeps its records under that name, so one leaf answers a
// lookup with attributes and layout. Any other inode keeps them under the hidden parent.
//
// These methods keep the tree, its index, the ledger, and the counts of entries and links
// consistent. The rules of POSIX are the operations' business. Each changes the inodes passed to
// it, and `save` stores them.
#pragma once

#include <absl/container/inlined_vector.h>

#include "common/format/extended.h"
#include "mds/tree/blobs.h"
#include "mds/tree/inode.h"

namespace sanfs::mds {

class DirectoryTree {
 public:
  explicit DirectoryTree(Transaction& transaction);

  // The lowest key that `name` can have. Its collision number is added to the name hash.
  [[nodiscard]] EntryPlace first_place(InodeNumber directory, std::string_view name) const;

  Result<std::optional<Entry>> find(InodeNumber directory, std::string_view name);

  // ESTALE if there is no such inode.
  Result<Inode> load(InodeNumber number);
  Result<Inode> load(const Entry& entry);
  Status save(Inode& inode);

  // Stores a new inode, which has its number, under a name that is free.
  Status create(Inode& inode, Inode& directory, std::string_view name);
  Status create_hidden(Inode& inode);  // The root, or a file with no name.
  Status link(Inode& inode, Inode& directory, std::string_view name);
  Status unlink(Inode& inode, Inode& directory, const Entry& entry);
  Status move(Inode& inode, Inode& from, const Entry& entry, Inode& to, std::string_view name);

  // One side of an exchange.
  struct Named {
    Inode& inode;
    Inode& directory;
    const Entry& entry;
  };
  Status exchange(const Named& one, const Named& other);

  // Removes an inode that has no names and no extents.
  Status destroy(const Inode& inode);

  // A symbolic link's target is set before `create`.
  Result<std::string> read_target(const Inode& inode);

  Result<ExtendedAttributes> read_extended(const Inode& inode);
  Status write_extended(Inode& inode, std::string_view encoded);

  // Visits the entries whose cookie is above `after`, while `visit` returns true. The inode is
  // null where the entry does not hold it. An entry's cookie is its name hash.
  using Visitor = absl::FunctionRef<Result<bool>(const Entry&, const Inode*)>;
  Status list(InodeNumber directory, uint64_t after, Visitor visit);
  Status list_everything(Visitor visit);
  // Of the `count` inodes that follow `number`, those whose one name is in `directory`.
  Result<std::vector<Inode>> made_after(InodeNumber number, InodeNumber directory, size_t count);

  // The numbers of the first `count` inodes from that one on.
  Result<std::vector<InodeNumber>> numbers_from(InodeNumber first, size_t count);
  // From the root, for people. An inode with several names or none has only its number.
  std::string path_of(InodeNumber number);

  // The inodes that have been loaded or listed, and those that have been saved.
  absl::InlinedVector<InodeNumber, 8> seen;
  absl::InlinedVector<InodeNumber, 8> changed;

 private:
  Status scan(EntryPlace from, Visitor visit);
  Result<Entry> new_entry(const Inode& inode, InodeNumber directory, std::string_view name);
  Status settle(Inode& inode, Entry home);
  Status relocate(Inode& inode, Entry home);
  Status hide(Inode& inode);
  Status put_name(Entry entry);
  Status erase_records(const Inode& inode);
  Status take_out(const Named& named);
  Status put_in(const Named& named, Inode& directory, Entry place);
  Status count_new(Inode& inode);

  Transaction& transaction_;
  Tree<DirectoryKey> entries_;
  Tree<InodeKey> index_;
  Blobs blobs_;
};

}  // namespace sanfs::mds
