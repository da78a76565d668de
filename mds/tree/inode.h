// Names and inodes in memory, and their records in the directory tree.
#pragma once

#include "common/format/attributes.h"
#include "common/format/records.h"
#include "common/format/striping.h"
#include "mds/store/btree.h"
#include "mds/tree/ledger.h"

namespace sanfs::mds {

// The key of a directory's entries, and back.
uint64_t parent_hash(InodeNumber directory);
InodeNumber parent_of(const EntryPlace& place);

// A metadata record, as far as every kind has it.
struct Entry {
  EntryPlace place;
  std::string name;  // Empty under the hidden parent.
  InodeNumber number{};
  uint32_t kind = 0;        // The S_IFMT bits.
  bool holds_inode = true;  // Else it is one of several names, and the inode is hidden.
};

struct Inode {
  Entry home;  // Where its records are.
  Attributes attributes;
  Striping striping;
  uint64_t entry_count = 0;  // Of a directory.
  FileForm form = FileForm::kExtents;
  std::vector<Extent> extents;    // In order, unless they have spilled.
  std::string head;               // A tiny file's contents, or the start of a link's target.
  std::optional<Charge> charged;  // As the ledger has it.

  [[nodiscard]] InodeNumber number() const { return home.number; }
  [[nodiscard]] InodeNumber parent() const { return parent_of(home.place); }
  [[nodiscard]] uint64_t target_blob_bytes() const {
    return attributes.is_symlink() ? attributes.size - head.size() : 0;
  }
  [[nodiscard]] RecordType body_type() const {
    return attributes.is_directory() ? RecordType::kDirectory : RecordType::kFile;
  }
};

ExtentRecord to_record(const Extent& extent);
Extent from_record(const ExtentRecord& record);

// `attributes` is null for a name that does not hold its inode.
ByteVector encode_metadata(const Entry& entry, const Attributes* attributes);
ByteVector encode_body(const Inode& inode);

// The cursor is at a metadata record. `decode_inode` moves it on to the record that follows.
Result<Entry> decode_entry(const Cursor& cursor);
Result<Inode> decode_inode(Cursor& cursor);

}  // namespace sanfs::mds
